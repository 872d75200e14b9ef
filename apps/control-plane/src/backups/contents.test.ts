import { randomBytes } from 'node:crypto';
import { expect, it } from '@jest/globals';
import { pack, type Entry } from '@ebbtide/backup';
import { generateKeyPair } from '@ebbtide/pki';
import { dataOf, inspectCluster, packCluster } from './contents';

const keys = {
  secretboxKey: randomBytes(32).toString('base64'),
  tokenVerifiers: [generateKeyPair().publicKey],
};
const manifest = { settings: { version: '1.33' }, keys };
const network = { pods: '10.80.0.0/12', services: '172.20.8.0/22', nodes: '10.79.0.0/16' };
const entry = (section: string, name: string, value: string | Buffer = '') => ({
  section,
  name: Buffer.from(name),
  value: Buffer.from(value),
});
const described = (value: object) => entry('cluster', '', JSON.stringify(value));

function pod(nodeName: string, phase: string) {
  const field = (number: number, ...parts: (Buffer | string)[]) => {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.concat([Buffer.of((number << 3) | 2, body.length), body]);
  };
  const spec = field(2, Buffer.of(4 << 3, 0x90, 0x1c), field(10, nodeName));
  return Buffer.concat([
    Buffer.from('k8s\0'),
    field(1, 'v1'),
    field(2, field(1, 'x'), spec, field(3, field(1, phase))),
  ]);
}

it.each([manifest, { ...manifest, network }])('returns the manifest, with any ranges', async (given) => {
  expect(await inspectCluster(packCluster(given, []), 100)).toMatchObject(given);
});

it("loads keys under the new prefix only, and none that names the original's nodes or keys", async () => {
  const archive = pack('cluster', [
    described(manifest),
    ...['../other/x', 'ebbtide/keys', 'leases/kube-node-lease/n', 'leases/mine/l', 'minions/n'].map((name) =>
      entry('data', name),
    ),
    entry('data', 'pods/a/done', pod('n', 'Succeeded')),
    entry('data', 'pods/a/running', pod('n', 'Running')),
    entry('data', 'pods/a/unreadable', Buffer.alloc(300, 255)),
    entry('data', 'pods/a/waiting', pod('', 'Pending')),
  ]);
  const loaded: string[] = [];
  for await (const { key } of dataOf(archive, '/new', { from: keys.secretboxKey, to: keys.secretboxKey }))
    loaded.push(String(key));
  expect(loaded).toEqual(
    ['../other/x', 'leases/mine/l', 'pods/a/done', 'pods/a/unreadable', 'pods/a/waiting'].map(
      (key) => `/new/${key}`,
    ),
  );
});

it.each<[string, Entry[]]>([
  ['describes no cluster', []],
  ['describes two clusters', [described(manifest), described(manifest)]],
  ['is not JSON', [entry('cluster', '', '{')]],
  ['keys.caKey is not a known field', [described({ ...manifest, keys: { ...keys, caKey: 'mine' } })]],
  ['secretboxKey must be', [described({ ...manifest, keys: { ...keys, secretboxKey: 'short' } })]],
  [
    'tokenVerifiers must be',
    [described({ ...manifest, keys: { ...keys, tokenVerifiers: [generateKeyPair().privateKey] } })],
  ],
  [
    'network.services must be',
    [described({ ...manifest, network: { ...network, services: '169.254.0.0/16' } })],
  ],
  ['network.nodes must be', [described({ ...manifest, network: { ...network, nodes: '10.79.0.0/16; id' } })]],
  ['not in order', [described(manifest), entry('data', 'a'), entry('data', 'a')]],
  ['larger than etcd allows', [described(manifest), entry('data', 'a', Buffer.alloc(1_600_000))]],
  ['only a newer Ebbtide', [described(manifest), entry('later', 'a')]],
])('refuses an archive with the cause: %s', async (cause, entries) => {
  await expect(inspectCluster(pack('cluster', entries), 1e9)).rejects.toThrow(cause);
});

it('stops reading an archive that expands past the cap', async () => {
  function* endless() {
    for (let number = 1e9; ; number++) yield entry('data', String(number), Buffer.alloc(1e6));
  }
  await expect(inspectCluster(pack('cluster', endless()), 8e6)).rejects.toMatchObject({ code: 'too-large' });
});

it('counts a key for what it costs, however short it is', async () => {
  const tiny = Array.from({ length: 100 }, (_, index) => entry('data', String(100 + index)));
  await expect(inspectCluster(pack('cluster', [described(manifest), ...tiny]), 10_000)).rejects.toMatchObject(
    {
      code: 'too-large',
    },
  );
});

const volume = (number: number) =>
  entry(
    'volume',
    `pvc-${String(number).padStart(36, '0')}`,
    JSON.stringify({ size: 2 ** 40, hasImage: true }),
  );

it('lists volumes, whose sizes do not count against the cap', async () => {
  const { volumes, bytes } = await inspectCluster(
    pack('cluster', [described(manifest), volume(1), volume(2)]),
    1,
  );
  expect([volumes.map(({ size }) => size), bytes]).toEqual([[2 ** 40, 2 ** 40], 0]);
});

it.each<[string, Entry[]]>([
  ['describes a volume twice', [volume(1), volume(1)]],
  ['more than 100 volumes', Array.from({ length: 101 }, (_, number) => volume(number))],
  ['description is not valid', [entry('volume', '../other', volume(1).value)]],
  ['must lie beside the file', [volume(1), entry('chunk-key', '', Buffer.alloc(64))]],
])('refuses volumes with the cause: %s', async (cause, entries) => {
  await expect(inspectCluster(pack('cluster', [described(manifest), ...entries]), 1e9)).rejects.toThrow(
    cause,
  );
});
