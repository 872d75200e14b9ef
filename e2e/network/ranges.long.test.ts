import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UNNAMED_NETWORK } from '@ebbtide/sdk';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { service } from '../support/node-pods';
import { eventually, sh } from '../support/shell';
import { EBB, Stack } from '../support/stack';
import { LOAD_BALANCERS, networkPolicy, podsOf } from './policies';
import { ask, podOf, twoTiers, untilBothTiersAnswer } from './two-tiers';

const CHOSEN = { pods: '100.80.0.0/12', services: '172.20.8.0/22', nodes: '10.79.0.0/16' };
const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-ranges-'));
const dir = join(folder, 'stack');
const usual = await Stack.open();
let chosen: Stack;
let cluster: TestCluster;

beforeAll(async () => {
  const env = {
    EBBTIDE_POD_RANGE: CHOSEN.pods,
    EBBTIDE_SERVICE_RANGE: CHOSEN.services,
    EBBTIDE_NODE_RANGE: CHOSEN.nodes,
  };
  await sh(EBB, ['local', 'up', '--detach', '--no-egress', '--bidders', '1', '--dir', dir], { env });
  chosen = await Stack.open(dir);
  cluster = await TestCluster.create(chosen, 'ranges');
});

afterAll(async () => {
  await sh(EBB, ['local', 'down', '--dir', dir]);
  fs.rmSync(folder, { recursive: true, force: true });
});

async function copy(from: TestCluster, to: Stack) {
  const file = join(folder, `${from.name}.backup`);
  const env = { XDG_CONFIG_HOME: folder };
  const backup = await from.stack.tryEbb(['cluster', 'backup', from.name, '-o', file], env);
  expect(backup).toMatchObject({ code: 0 });
  const restore = await to.tryEbb(['cluster', 'restore', from.name, '-f', file, '--wait'], env);
  expect(restore).toMatchObject({ code: 0 });
  return TestCluster.open(to, from.name);
}

describe('an installation with ranges of its own', () => {
  it('gives them to the nodes, pods, Services and DNS of a new cluster', async () => {
    await cluster.apply(...twoTiers('kubernetes.io/hostname'));
    await untilBothTiersAnswer(cluster);
    const [front, back] = [await podOf(cluster, 'front'), await podOf(cluster, 'back')];
    expect([front.status.hostIP, back.status.hostIP].sort()).toEqual(['10.79.0.1', '10.79.0.2']);
    expect(back.status.podIP).toMatch(/^100\.80\.[12]\./);
    expect(await cluster.kubectl('exec', back.metadata.name, '--', 'cat', '/tmp/first')).toMatch(
      /10\.79\.255\.53.*Address: 172\.20\.8\.1\n/s,
    );
    const throughProxy = `/api/v1/namespaces/default/services/back:http/proxy/`;
    expect(await cluster.kubectl('get', '--raw', throughProxy)).toBe('back');
    await eventually(async () => expect(await cluster.kubectl('top', 'nodes')).toContain('ranges-node2'));
  });

  it('enforces NetworkPolicies on them', async () => {
    const address = await untilBothTiersAnswer(cluster);
    const toBack = ['timeout', '2', 'wget', '-qO-', 'http://back'];
    await cluster.apply(networkPolicy('closed', {}, { ingress: [], egress: [] }));
    await eventually(() =>
      expect(cluster.kubectl('exec', 'deployment/front', '--', ...toBack)).rejects.toThrow('exit code'),
    );
    const dns = { namespaceSelector: {}, podSelector: { matchLabels: { 'k8s-app': 'kube-dns' } } };
    await cluster.apply(
      networkPolicy('back', { app: 'back' }, { ingress: [{ from: [podsOf('front')] }] }),
      networkPolicy(
        'front',
        { app: 'front' },
        { ingress: [{ from: [LOAD_BALANCERS] }], egress: [{ to: [podsOf('back'), dns] }] },
      ),
    );
    await eventually(async () => expect(await ask(address)).toBe('front+back'));
  });

  it('keeps them in a backup that another installation restores', async () => {
    const restored = await copy(cluster, usual);
    await cluster.delete();
    expect((await usual.api.getCluster(restored.name)).spec.network).toEqual(CHOSEN);
    await untilBothTiersAnswer(restored);
    expect((await podOf(restored, 'back')).status.podIP).toMatch(/^100\.80\./);
    await restored.delete();
  });

  it('does not give them to a restored cluster whose original named no ranges', async () => {
    const { metadata, spec } = await usual.api.createCluster({ name: 'sample' });
    await usual.applyToHosting({
      apiVersion: 'ebbtide.dev/v1alpha1',
      kind: 'Cluster',
      metadata: { namespace: metadata.namespace, name: 'unnamed' },
      spec: { ...spec, id: [...spec.id].reverse().join(''), network: undefined },
    });
    await usual.ebb('cluster', 'up', 'unnamed', '--wait');
    const original = await TestCluster.open(usual, 'unnamed');
    const restored = await copy(original, chosen);
    expect((await chosen.api.getCluster('unnamed')).spec.network).toEqual(UNNAMED_NETWORK);
    await restored.apply(service('new', 'new', [{ port: 80 }]));
    expect((await restored.get('service', 'new')).spec.clusterIP).toMatch(/^10\.96\./);
    await Promise.all([original.delete(), usual.api.deleteCluster('sample')]);
  });
});
