import * as fs from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sha256OfFile } from '@ebbtide/files';
import { documentsOf, ensureLayer, MANIFEST_TYPE, push, writeArchive } from '@ebbtide/images';
import { listen } from '@ebbtide/sockets';
import { ensureTestTools } from '@ebbtide/toolchain';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { eventually, ROOT, sh, start } from '../support/shell';

const dir = fs.mkdtempSync(join(tmpdir(), 'ebbtide-images-'));
const images = (args: string[], env = {}) =>
  start(process.execPath, [join(ROOT, 'dist/images/main.js'), '--out', dir, ...args], { env }).done;
const CREDENTIALS = { REGISTRY_USER: 'ann', REGISTRY_PASSWORD: 'hunter2' };
const AUTHORIZATION = `Basic ${btoa('ann:hunter2')}`;
let registry: ReturnType<typeof start>;
let host: string;

beforeAll(async () => {
  fs.writeFileSync(join(dir, 'users'), 'ann:$2b$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm\n');
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: join(dir, 'registry') } },
    http: { addr: '127.0.0.1:0' },
    auth: { htpasswd: { realm: 'test', path: join(dir, 'users') } },
  };
  fs.writeFileSync(join(dir, 'registry.json'), JSON.stringify(config));
  registry = start((await ensureTestTools())['docker-registry']!, ['serve', join(dir, 'registry.json')]);
  host = await eventually(() => /listening on ([\d.:]+)/.exec(registry.output.stderr)![1]!);
});
afterAll(async () => {
  await registry.stop();
  fs.rmSync(dir, { recursive: true });
});

async function tinyImage(name: string, mode: number) {
  fs.writeFileSync(join(dir, name), 'content', { mode });
  const layer = await ensureLayer(join(dir, `${name}-cache`), {
    'b/file': { from: join(dir, name) },
    a: { link: 'b' },
  });
  return { name: 'tiny', tag: '1', layers: [layer], config: {} };
}

it('gives the same bytes for the same content, whatever its times and the umask', async () => {
  const first = await tinyImage('first', 0o600);
  await writeArchive(join(dir, 'first.tar'), 'a.example', first);
  await eventually(() =>
    expect(Date.now() - fs.statSync(join(dir, 'first.tar')).mtimeMs).toBeGreaterThan(1_100),
  );
  await writeArchive(join(dir, 'second.tar'), 'a.example', await tinyImage('second', 0o664));
  expect(await sha256OfFile(join(dir, 'second.tar'))).toBe(await sha256OfFile(join(dir, 'first.tar')));
});

it('pushes to a registry what it wrote to the archive', async () => {
  const { code, stdout } = await images(
    ['services', '--registry', `${host}/team`, '--tag', 'v1', '--push', '--plain-http'],
    CREDENTIALS,
  );
  const { manifests } = JSON.parse(await sh('tar', ['-xOf', join(dir, 'services.tar'), 'index.json']));
  expect([code, stdout]).toEqual([0, `${host}/team/services:v1@${manifests[0].digest}\n`]);
  const headers = { accept: MANIFEST_TYPE, authorization: AUTHORIZATION };
  const stored = await fetch(`http://${host}/v2/team/services/manifests/v1`, { headers });
  expect(stored.headers.get('docker-content-digest')).toBe(manifests[0].digest);
});

it('trades the password for a token where the registry asks for that', async () => {
  const seen: string[] = [];
  const server = createServer(({ url, method, headers }, response) => {
    if (url!.startsWith('/token'))
      return response.end(JSON.stringify({ token: headers.authorization === AUTHORIZATION && 'good' }));
    if (headers.authorization !== 'Bearer good')
      return response
        .writeHead(401, { 'www-authenticate': `Bearer realm="http://${headers.host}/token",service="s"` })
        .end();
    seen.push(method!);
    return response.end();
  });
  await listen(server, { host: '127.0.0.1', port: 0 });
  const access = {
    registry: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    plainHttp: true,
    user: 'ann',
    password: 'hunter2',
  };
  const image = await tinyImage('third', 0o644);
  expect(await push(access, image).finally(() => server.close())).toBe(documentsOf(image).manifest.digest);
  expect(seen).toEqual(['HEAD', 'HEAD', 'PUT']);
});

it.each([
  [['--push'], '--push needs --registry'],
  [['--registry', 'https://a.example'], 'with no scheme'],
  [['--tag', 'a b'], '--tag must be'],
  [['service'], 'The names are'],
])('refuses %j', async (args, message) => {
  expect(await images(args)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});

it('names the cause when the password is wrong, and does not show it', async () => {
  const { code, stderr } = await images(['services', '--registry', host, '--push', '--plain-http'], {
    ...CREDENTIALS,
    REGISTRY_PASSWORD: 'hunter3',
  });
  expect([code, stderr.includes('hunter3'), stderr]).toEqual([
    1,
    false,
    expect.stringContaining('REGISTRY_PASSWORD must be'),
  ]);
});
