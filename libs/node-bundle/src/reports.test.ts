import { spawn, type ChildProcess } from 'node:child_process';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pollUntil } from '@ebbtide/concurrency';
import { parseCloudConfig } from '@ebbtide/sandbox';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { BIDDER, GUEST } from './layout';
import { renderUserData } from './user-data';

const HASH = 'a'.repeat(64);
const AUDIENCE = 'api://ATProto?actx=did:plc:alice';
const [FOREIGN, FOREIGN_NAME] = process.arch === 'x64' ? ['aarch64', 'arm64'] : ['x86_64', 'amd64'];
const REPORT = '/v1/nodes/unsupported-architecture';
/** The script's process group ends itself when descriptor 3 is closed, so also if the test is killed. */
const END_WITH_INPUT = '(read -r _ <&3; kill -KILL 0) & exec 3<&-';

const work = fs.mkdtempSync(join(tmpdir(), 'boot-reports-'));
const stops: (() => void)[] = [];
afterAll(() => (stops.forEach((stop) => stop()), fs.rmSync(work, { recursive: true, maxRetries: 5 })));

interface Guest {
  config: object;
  /** What `uname -m` prints, if not the truth. */
  machine?: string;
  indent?: number;
  /** How many reports the gateway refuses. */
  refusals?: number;
  /** A shell script, if the provider's cache has the bundle. */
  node?: string;
}

/** Boots a guest in a folder. One server is its token issuer, and a gateway that has no bundle. */
async function boot({ config, machine, indent, refusals = 0, node }: Guest) {
  const root = fs.mkdtempSync(join(work, 'guest-'));
  const write = (path: string, content: string) => {
    fs.mkdirSync(join(root, path, '..'), { recursive: true });
    fs.writeFileSync(join(root, path), content, { mode: 0o755 });
  };
  const calls: { url?: string; bearer?: string; body: any }[] = [];
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    calls.push({ url, bearer: headers.authorization, body: JSON.parse((await text(request)) || 'null') });
    if (url === '/issue') return response.end('{"token": "exchanged"}');
    response.writeHead(url!.includes('bundles') ? 404 : refusals-- > 0 ? 503 : 200).end();
  });
  await listen(server, { host: '127.0.0.1', port: 0 });
  const gateway = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const user_data = renderUserData(
    { gateway, claimUid: 'uid', audience: AUDIENCE },
    { sha256: HASH, parts: [{ sha256: HASH, length: 1, late: false }] },
  );
  const subject = 'actx:{actx}:plc:{did-plc-key}:role:{role}';
  const paths = { token_path: `${root}/login`, url_path: `${root}/url`, url_route: '/issue' };
  // The user data comes first, so that a search would find its own patterns before the fields.
  const accepted = {
    vm: { value: { user_data, role: 'r1' } },
    accept: { uri: 'at://did:plc:alice/com.publicdomainrelay.temp.market.accept/1' },
    bid: { uri: 'at://did:plc:bob/com.publicdomainrelay.temp.market.bid/1' },
    bid_config: { value: { subject, ...paths, ...config } },
  };
  write(BIDDER.acceptFile, JSON.stringify(accepted, null, indent));
  write(BIDDER.loginScript, '#!/bin/sh\necho "$1-for-$2"');
  write('login', 'login\n');
  write('url', `${gateway}\n`);
  write(GUEST.agentLog, '');
  if (machine) write('bin/uname', `#!/bin/sh\necho ${machine}`);
  if (node) write(`${GUEST.providerCache}/sha256/${HASH}/bin/node`, `#!/bin/sh\n${node}`);
  const moved = [
    BIDDER.acceptFile,
    BIDDER.loginScript,
    GUEST.agentLog,
    GUEST.fetchedBundles,
    GUEST.providerCache,
  ];
  const script = moved.reduce(
    (script, path) => script.replaceAll(path, root + path),
    parseCloudConfig(user_data).write_files.find(({ path }) => path.endsWith('.sh'))!.content,
  );
  const start = (): ChildProcess => {
    const env = { PATH: `${root}/bin:${process.env['PATH']}`, ROOT: root };
    const child = spawn('sh', ['-c', `${END_WITH_INPUT}\nexec >>${root + GUEST.agentLog} 2>&1\n${script}`], {
      env,
      stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
      detached: true,
    });
    stops.push(() => child.stdio[3]!.destroy());
    return child;
  };
  stops.push(() => server.close());
  const until = async (holds: () => boolean) =>
    expect(await pollUntil(holds, { timeoutMs: 25_000 })).toBe(true);
  const to = (route: string) => calls.filter(({ url }) => url === route);
  return { root, calls, to, until, start, first: start() };
}

it.concurrent(
  'reports another architecture with a token from the login script, and downloads nothing',
  async () => {
    const { calls, until } = await boot({
      config: { to_issue: BIDDER.openBao },
      machine: FOREIGN,
      indent: 2,
    });
    await until(() => calls.length > 0);
    expect(calls).toEqual([
      {
        url: REPORT,
        bearer: `Bearer token-for-${AUDIENCE}`,
        body: { claimUid: 'uid', architecture: FOREIGN_NAME },
      },
    ]);
  },
);

it.concurrent.each([
  ['team', 2, 'actx:team:plc:alice:role:r1'],
  [undefined, 0, 'actx:bob:plc:alice:role:r1'],
])('reports it with an exchanged token (actx %s, indentation %d)', async (actx, indent, sub) => {
  const { calls, until } = await boot({ config: { to_issue: 'exchange', actx }, machine: 'riscv64', indent });
  await until(() => calls.length > 1);
  expect(calls).toEqual([
    { url: '/issue', bearer: 'Bearer login', body: { aud: AUDIENCE, sub, ttl: 300 } },
    { url: REPORT, bearer: 'Bearer exchanged', body: { claimUid: 'uid', architecture: 'riscv64' } },
  ]);
});

it.concurrent('reports it with a token that was issued beforehand', async () => {
  const { calls, until } = await boot({ config: { to_issue: BIDDER.preissued }, machine: FOREIGN });
  await until(() => calls.length > 0);
  expect(calls).toMatchObject([{ url: REPORT, bearer: 'Bearer login' }]);
});

it.concurrent('repeats a report that the gateway refuses', async () => {
  const { to, until } = await boot({ config: { to_issue: BIDDER.openBao }, machine: FOREIGN, refusals: 1 });
  await until(() => to(REPORT).length === 2);
});

it.concurrent.each([
  ["can't download the bundle", undefined, /^boot: curl: .* 404$/],
  [
    "can't run the bundle",
    String.raw`printf 'version "GLIBC_2.38" \\ \377not found\n'; exit 1`,
    /^boot: version GLIBC_2.38 {2}not found$/,
  ],
])('sends its log if it %s', async (_, node, line) => {
  const { to, until } = await boot({ config: { to_issue: BIDDER.openBao }, node });
  await until(() => to('/v1/nodes/log').length > 0);
  expect(to('/v1/nodes/log')[0].body).toEqual({ claimUid: 'uid', lines: [expect.stringMatching(line)] });
});

it.concurrent('starts no second agent when its service is restarted, until the first has ended', async () => {
  const node = '[ "$1" = --version ] || { echo $$ >>$ROOT/agents; exec sleep 600; }';
  const { root, until, start, first } = await boot({ config: {}, node });
  const agents = () =>
    fs.existsSync(`${root}/agents`) ? (fs.readFileSync(`${root}/agents`, 'utf8').match(/\d+/g) ?? []) : [];
  await until(() => agents().length === 1);
  first.kill();
  start();
  const { ino } = fs.statSync(root + GUEST.fetchedBundles);
  await until(() => new RegExp(`-> FLOCK .*:${ino} `).test(fs.readFileSync('/proc/locks', 'utf8')));
  expect(agents()).toHaveLength(1);
  process.kill(Number(agents()[0]));
  await until(() => agents().length === 2);
});
