import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { crdsIn, MAX_BUNDLE_BYTES, readSettings } from '@ebbtide/settings';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { Bundle } from './bundle';

const crd = (plural: string, version = 'v1') => ({
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.external-secrets.io` },
  spec: {
    group: 'external-secrets.io',
    names: { plural },
    versions: [{ name: version, served: true }],
    conversion: { strategy: 'Webhook' },
  },
});
const manifest = (...objects: object[]) => objects.map((each) => JSON.stringify(each)).join('\n---\n');
const FILES: Record<string, string> = {
  '/release': manifest(crd('externalsecrets'), { kind: 'Deployment' }, crd('clustersecretstores')),
  '/old': manifest(crd('externalsecrets', 'v1beta1'), crd('clustersecretstores')),
};

let requests = 0;
const server = createServer(({ url = '' }, response) => {
  requests++;
  if (url === '/moved') response.writeHead(302, { location: '/release' }).end();
  else response.writeHead(FILES[url] ? 200 : 404).end(FILES[url]);
});
await listen(server, { host: '127.0.0.1', port: 0 });
const stateDir = mkdtempSync(join(tmpdir(), 'ebbtide-bundle-'));
afterAll(() => {
  server.close();
  rmSync(stateDir, { recursive: true });
});

const settingsOf = (bundle: string) =>
  readSettings({ EBBTIDE_ESO_BUNDLE: bundle, EBBTIDE_EXTERNAL_SECRETS: process.execPath }, ['esoBundle']);
function load(path: string, content: string) {
  const hash = createHash('sha256').update(content).digest('hex');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}#sha256=${hash}`;
  return new Bundle({ ...settingsOf(url), stateDir }).crds();
}

it("takes only a release's CRDs, without their webhook, and fetches it once", async () => {
  const crds = await load('/moved', FILES['/release']!);
  expect(crds.map(({ spec }) => [spec.names.plural, spec['conversion']])).toEqual([
    ['externalsecrets', { strategy: 'None' }],
    ['clustersecretstores', { strategy: 'None' }],
  ]);
  const before = requests;
  expect([await load('/moved', FILES['/release']!), requests]).toEqual([crds, before]);
});

it.each([
  ['/release', 'another', /pins the hash/],
  ['/absent', '', /could not be fetched \(status 404\)/],
  ['/old', FILES['/old']!, /must have the CRD externalsecrets.* v1/],
])('refuses %s with its cause', async (path, content, cause) => {
  await expect(load(path, content)).rejects.toThrow(cause);
});

it('reads a compressed bundle, unless it is cut short or expands beyond the limit', () => {
  const compressed = gzipSync(FILES['/release']!);
  expect(crdsIn(compressed)).toEqual(crdsIn(Buffer.from(FILES['/release']!)));
  for (const bad of [compressed.subarray(0, -9), gzipSync(Buffer.alloc(MAX_BUNDLE_BYTES + 1, ' '))])
    expect(() => crdsIn(bad)).toThrow('must be a whole gzip file');
});

it('refuses a URL with no hash, and a bundle with no program', () => {
  expect(() => settingsOf('https://example.com/crds.yaml')).toThrow('must end in #sha256=');
  expect(() => readSettings({ EBBTIDE_ESO_BUNDLE: '/crds.yaml' }, [])).toThrow('must be set together');
});
