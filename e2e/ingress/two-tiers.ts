import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import type { TestCluster } from '../support/cluster';
import { ingress, path, untilUrl, visit, type IngressPorts } from '../support/ingress';
import type { Installation } from '../support/installation';
import { nodeDeployment, service } from '../support/node-pods';
import { expectAllCommits, POSTGRES } from '../support/postgres';
import { eventually } from '../support/shell';

type Cluster = TestCluster<Installation>;

/**
 * `POST /commits/ID` inserts a row, and `GET /commits` lists the ids. `?seconds=` delays the commit. It repeats no
 * query, so a request fails if the database stops first. The id is the primary key, so a request that is sent twice
 * fails too.
 */
const WEB_TIER = `import http from 'node:http';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
function message(type, body) {
  const length = Buffer.alloc(4);
  length.writeInt32BE(Buffer.byteLength(body) + 4);
  return Buffer.concat([Buffer.from(type), length, Buffer.from(body)]);
}
async function query(sql, timeoutMs = 60000) {
  const socket = net.connect({ port: 5432, host: process.env.DB_SERVICE_HOST, signal: AbortSignal.timeout(timeoutMs) });
  socket.write(Buffer.concat([message('', '\\0\\x03\\0\\0user\\0postgres\\0\\0'), message('Q', sql + '\\0'), message('X', '')]));
  const reply = await buffer(socket);
  const rows = [];
  let ready = 0;
  for (let at = 0; at < reply.length; at += 1 + reply.readInt32BE(at + 1)) {
    const body = reply.subarray(at + 5, at + 1 + reply.readInt32BE(at + 1));
    const type = String.fromCharCode(reply[at]);
    if (type === 'E') throw new Error(body.toString());
    if (type === 'D') rows.push(Number(body.subarray(6)));
    if (type === 'Z') ready++;
  }
  if (ready !== 2) throw new Error('The database closed the connection.');
  return rows;
}
function answer(method, { pathname, searchParams }) {
  if (pathname === '/ready')
    return query('create extension if not exists amcheck; create table if not exists commits (id bigint primary key)', 1000);
  if (method === 'GET') return query('select id from commits');
  return query('insert into commits select ' + Number(pathname.split('/')[2]) + ' from pg_sleep(' + Number(searchParams.get('seconds')) + ')');
}
const server = http.createServer(({ method, url }, response) =>
  answer(method, new URL(url, 'http://web')).then(
    (rows) => response.end(JSON.stringify(rows)),
    (error) => response.writeHead(500).end(String(error)),
  ),
).listen(8080);
process.removeAllListeners('SIGTERM').on('SIGTERM', () => {
  server.close(() => process.exit());
  setInterval(() => server.closeIdleConnections(), 100);
});`;

const APPLICATION = [
  service('db', 'db', [{ port: 5432 }]),
  service('web', 'web', [{ port: 80, targetPort: 8080 }]),
  POSTGRES,
  nodeDeployment('web', 1, WEB_TIER, {
    container: {
      readinessProbe: { httpGet: { path: '/ready', port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 },
    },
  }),
  ingress('web', [path('/commits', 'web')]),
];

const request = fc.record({
  afterMs: fc.nat(800),
  writes: fc.constantFrom(true, true, false),
  seconds: fc.constantFrom(0, 0, 0.3),
});
const cycle = fc.record({
  requests: fc.array(request, { minLength: 3, maxLength: 10 }),
  /** How far into a hibernation the requests that race with it begin. */
  raceAfterMs: fc.nat(2_000),
});
type Request = typeof request extends fc.Arbitrary<infer Value> ? Value : never;

/** Sends requests to the web tier, and fails at the first one that is not answered correctly. */
class Client {
  readonly acknowledged: number[] = [];
  private lastId = 0;

  constructor(
    private readonly ports: IngressPorts,
    private readonly url: string,
  ) {}

  async send({ afterMs, writes, seconds }: Request): Promise<void> {
    await sleep(afterMs);
    await (writes ? this.write(seconds) : this.read());
  }

  async write(seconds = 0): Promise<void> {
    const id = ++this.lastId;
    const answer = await visit(this.ports, `${this.url}/commits/${id}?seconds=${seconds}`, {
      method: 'POST',
    });
    expect([answer.status, answer.body]).toEqual([200, '[]']);
    this.acknowledged.push(id);
  }

  async read(): Promise<void> {
    const before = [...this.acknowledged];
    const { status, body } = await visit(this.ports, `${this.url}/commits`);
    expect({ status, body }).toMatchObject({ status: 200 });
    expect(JSON.parse(body)).toEqual(expect.arrayContaining(before));
  }
}

/**
 * Deploys a web tier and PostgreSQL, and has them hibernate and wake under random requests. Cycles take turns to
 * hibernate by `sleepCluster` and by `idleAfter`. In every third, the requests race with the hibernation. The others
 * reach no node and no process first. Every new guest must get `postgresImage()`. `TWO_TIERS_SEED` repeats a run's
 * requests.
 */
export async function twoTierCycles(cluster: Cluster, ports: IngressPorts, cycles: number): Promise<void> {
  const seed = Number(process.env['TWO_TIERS_SEED'] ?? randomInt(2 ** 31));
  const say = (text: string) => process.stderr.write(`Two tiers, seed ${seed}: ${text}\n`);
  // A request marks the cluster as used for a quarter of this time, which `idleAfter` would have to wait out.
  await cluster.stack.api.updateCluster(cluster.name, { sleepAfter: '20s' });
  await cluster.apply(...APPLICATION);
  const client = new Client(ports, await untilUrl(cluster, 'web'));
  await client.write();
  const generations = await generationsOf(cluster);

  for (const [index, { requests, raceAfterMs }] of (
    await fc.sample(fc.noBias(cycle), { seed, numRuns: cycles })
  ).entries()) {
    const [isTold, races] = [index % 2 === 0, index % 3 === 2];
    const [startedAt, lastWake] = [Date.now(), (await cluster.status()).wakes?.[0]];
    const hibernate = async () => {
      await (isTold ? cluster.stack.api.sleepCluster(cluster.name) : hibernateByIdling(cluster));
      await (races ? sleep(raceAfterMs) : untilNothingRuns(cluster));
    };
    await Promise.all([races && client.write(1), hibernate()]);
    const sentAt = Date.now();
    await Promise.all(requests.map((each) => client.send(each)));
    const answeredAt = Date.now();

    if (!isTold) await cluster.stack.api.updateCluster(cluster.name, { idleAfter: 'never' });
    const [wake] = (await cluster.status()).wakes ?? [];
    expect(wake).toMatchObject({ cause: 'Ingress' });
    expect(wake).not.toEqual(lastWake);
    // On a slow machine, `idleAfter` may have begun another hibernation before it was removed.
    await client.read();
    say(
      `cycle ${index + 1} (${isTold ? 'sleepCluster' : 'idleAfter'}${races ? ', racing' : ''}) hibernated for ${sentAt - startedAt} ms, and answered ${requests.length} requests in ${answeredAt - sentAt} ms.`,
    );
  }

  await expectAllCommits(cluster, client.acknowledged);
  expect(await generationsOf(cluster)).toEqual(generations);
}

async function hibernateByIdling(cluster: Cluster): Promise<void> {
  await cluster.stack.api.updateCluster(cluster.name, { idleAfter: '2s' });
  await cluster.untilStatus({ hibernation: expect.objectContaining({ since: expect.any(String) }) });
}

async function untilNothingRuns(cluster: Cluster): Promise<void> {
  await cluster.untilAsleep();
  await eventually(async () => expect(await cluster.guests()).toEqual([]));
  expect((await cluster.claims()).filter(({ status }) => status.teardown !== 'Done')).toEqual([]);
}

async function generationsOf(cluster: Cluster): Promise<string[]> {
  const { items } = await cluster.get('deployments,replicasets,statefulsets');
  expect(items).toHaveLength(3);
  return items.map(({ kind, metadata }: any) => `${kind}/${metadata.name} ${metadata.generation}`);
}
