import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { ingress, ingressPortsOf, path, untilUrl, visit } from '../support/ingress';
import { nodeDeployment, service } from '../support/node-pods';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

/** The gateway's documented limits. */
const LIMITS = { stalled: 512, held: 2_000, open: 2_500 };
const MIB = 2 ** 20;

/** `/endless` sends as much as its client takes, and `/sending` counts those responses. */
const SERVER = `import http from 'node:http';
const chunk = Buffer.alloc(65536);
const sending = { started: 0, open: 0 };
http.createServer((request, response) => {
  if (request.url === '/sending') return response.end(JSON.stringify(sending));
  if (request.url !== '/endless') return request.resume().on('end', () => response.end('ok'));
  sending.started++, sending.open++;
  const fill = () => response.write(chunk) && fill();
  response.on('drain', fill).on('close', () => sending.open--);
  fill();
}).listen({ port: 8080, backlog: 4096 });`;

const stack = await Stack.open();
const ports = ingressPortsOf(stack);

async function deploy(name: string) {
  const cluster = await TestCluster.create(stack, name);
  const port = [{ port: 80, targetPort: 8080 }];
  await cluster.apply(
    nodeDeployment('web', 1, SERVER),
    service('web', 'web', port),
    service('no-pods', 'none', port),
    ingress('web', [path('/', 'web'), path('/no-pods', 'no-pods')]),
  );
  const url = await untilUrl(cluster, 'web');
  await eventually(async () => expect((await visit(ports, url)).body).toBe('ok'));
  return { cluster, url };
}

function gatewayMemory(): number {
  const status = readFileSync(`/proc/${stack.folder.daemon('gateway').pid()}/status`, 'utf8');
  return Number(/^RssAnon:\s+(\d+) kB/m.exec(status)![1]) * 1_024;
}

describe("clients that exceed the gateway's limits at one tenant", () => {
  let crowded: Awaited<ReturnType<typeof deploy>>;
  let neighbour: typeof crowded;
  let stopNeighbour: () => Promise<{ answers: Set<string>; addedMemory: number }>;
  const sockets: Socket[] = [];

  const head = (method: string, target: string, more = '') =>
    `${method} ${target} HTTP/1.1\r\nhost: ${new URL(crowded.url).hostname}\r\n${more}`;

  /** Each client sends the text, and nothing after it. They have several addresses, to stay below the limit for one. */
  const openClients = async (count: number, text: string) => {
    const opened: Socket[] = [];
    while (opened.length < count) {
      const localAddress = `127.0.0.${2 + (sockets.length % 8)}`;
      const socket = connect({ host: ports.host, port: ports.http, localAddress }).on(
        'error',
        () => undefined,
      );
      sockets.push(socket);
      opened.push(socket);
      await once(socket, 'connect');
      socket.write(text);
    }
    return opened;
  };

  /** The list grows by one response whenever one of the clients gets its first bytes. */
  const responsesOf = (clients: Socket[]) => {
    const responses: string[] = [];
    for (const client of clients) client.once('data', (data) => responses.push(String(data)));
    return responses;
  };

  beforeAll(async () => {
    [crowded, neighbour] = await Promise.all([deploy('crowded'), deploy('neighbour')]);
  });

  beforeEach(() => {
    const [answers, before] = [new Set<string>(), gatewayMemory()];
    let [isOver, peak] = [false, before];
    const asking = (async () => {
      while (!isOver) {
        answers.add(await visit(ports, neighbour.url).then(({ body }) => body, String));
        peak = Math.max(peak, gatewayMemory());
        await sleep(50);
      }
    })();
    stopNeighbour = async () => {
      isOver = true;
      await asking;
      return { answers, addedMemory: peak - before };
    };
  });

  afterEach(async () => {
    const { answers, addedMemory } = await stopNeighbour();
    for (const socket of sockets.splice(0)) socket.destroy();
    expect([...answers]).toEqual(['ok']);
    // Stalled clients may hold 256 MiB, and the garbage collector needs room.
    expect(addedMemory).toBeLessThan(640 * MIB);
    await eventually(async () => expect((await visit(ports, crowded.url)).body).toBe('ok'));
  });

  afterAll(() => Promise.all([crowded.cluster.delete(), neighbour.cluster.delete()]));

  it('are disconnected if they send or read too slowly, while another tenant is served', async () => {
    const slow = [
      ...(await openClients(200, head('GET', '/', 'x-unfinished: '))),
      ...(await openClients(100, head('POST', '/', 'content-length: 1000\r\n\r\npart'))),
      ...(await openClients(100, head('POST', '/', 'transfer-encoding: chunked\r\n\r\n4\r\npart\r\n'))),
    ];
    const responses = responsesOf(slow);
    const closed = slow.map((socket) => new Promise((resolve) => socket.once('close', resolve)));

    const unread = await openClients(LIMITS.stalled + 50, head('GET', '/endless', '\r\n'));
    const sending = async () => JSON.parse((await visit(ports, `${crowded.url}/sending`)).body);
    await eventually(async () => {
      const { started, open } = await sending();
      expect(started).toBe(unread.length);
      expect(open).toBeLessThanOrEqual(LIMITS.stalled);
    });

    await Promise.all(closed);
    expect(responses.map((response) => response.slice(0, 12))).toEqual(slow.map(() => 'HTTP/1.1 408'));
    for (const socket of unread) socket.destroy();
    await eventually(async () => expect(await sending()).toMatchObject({ open: 0 }));
  });

  it('are refused beyond the limits of held and of open requests, while another tenant is served', async () => {
    const refusal = (text: string) => expect.stringMatching(`^HTTP/1.1 503 [^]*retry-after: \\d[^]*${text}`);
    const held = responsesOf(await openClients(LIMITS.held + 100, head('GET', '/no-pods', '\r\n')));
    await eventually(async () => expect(held).toEqual(Array(100).fill(refusal('are waiting'))));

    const unfinished = head('POST', '/', 'content-length: 1000\r\n\r\n');
    const open = responsesOf(await openClients(LIMITS.open - LIMITS.held + 100, unfinished));
    await eventually(async () => expect(open).toEqual(Array(100).fill(refusal('too many open requests'))));

    // The other tenant's requests can still be held.
    const waiting = visit(ports, `${neighbour.url}/no-pods`);
    await neighbour.cluster.kubectl('patch', 'service/no-pods', '-p', '{"spec":{"selector":{"app":"web"}}}');
    expect((await waiting).body).toBe('ok');
    expect(held).toHaveLength(100);
  });
});
