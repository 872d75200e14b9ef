import { renameSync } from 'node:fs';
import { sha256OfFile } from '@ebbtide/files';
import { defaultMinor } from '@ebbtide/toolchain';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { deployment, pod, TestCluster } from '../support/cluster';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
let cluster: TestCluster;

const boundPods = async () => (await cluster.get('pods')).items.filter(({ spec }: any) => spec.nodeName);

describe('with no hold', () => {
  beforeAll(async () => {
    cluster = await TestCluster.create(stack, 'scaling', '--hold', '0s');
  });
  afterAll(() => cluster.delete());

  it('rents the cheapest shape that fits, nothing for a pod that none fits, and keeps no node for a DaemonSet', async () => {
    const { spec, ...rest } = deployment('agent', 1, { cpu: '1' });
    const daemonSet = { ...rest, kind: 'DaemonSet', spec: { ...spec, replicas: undefined } };
    const shapes = await cluster.rentedFor(async () => {
      // With the DaemonSet's CPU, 1500m is too much for a small node.
      await cluster.apply(daemonSet, pod('giant', { cpu: '100' }), pod('fits', { cpu: '1500m' }));
      await cluster.untilReady('fits');
      expect((await cluster.get('nodes')).items[0].status).toMatchObject({
        // The stack caps the shapes' 110 pods.
        capacity: { cpu: '4', memory: '8Gi', pods: '100' },
        allocatable: { cpu: '3900m' },
      });
      await eventually(async () => expect(await boundPods()).toHaveLength(2));
      await cluster.kubectl('delete', 'pod', 'fits');
      await cluster.untilNoNodes();
    });
    expect(shapes).toEqual(['medium']);
    await cluster.kubectl('delete', 'daemonset/agent', 'pod/giant');
  });

  it('fetches the node bundle from the gateway where the bidder has no cache', async () => {
    const hash = await sha256OfFile(stack.folder.run('versions', defaultMinor(), 'node-bundle.tgz'));
    const [cached, hidden] = [stack.folder.run('guest-cache/sha256', hash), stack.folder.run('hidden')];
    renameSync(cached, hidden);
    try {
      const volume = {
        spec: { volumes: [{ name: 'opt', hostPath: { path: '/opt/ebbtide' } }] },
        container: { volumeMounts: [{ name: 'opt', mountPath: '/fetched' }] },
      };
      await cluster.apply(pod('cold', volume));
      await cluster.untilReady('cold');
      expect(await cluster.kubectl('exec', 'cold', '--', 'ls', '/fetched')).toBe(`${hash}\n${hash}.seal\n`);
    } finally {
      renameSync(hidden, cached);
    }
    await cluster.kubectl('delete', 'pod/cold');
    await cluster.untilNoNodes();
  });

  it('keeps a node to which a pod is bound between the decision and the cordon', async () => {
    const shapes = await cluster.rentedFor(async () => {
      await cluster.apply(pod('early'));
      await cluster.untilReady('early');
      const nodeName = (await cluster.lastClaim()).metadata.name;
      const log = stack.followLog('node-market');
      await stack.whileStopped(['node-market'], async () => {
        await cluster.kubectl('delete', 'pod/early');
        await eventually(async () =>
          expect((await stack.api.explain(cluster.name)).nodes).toMatchObject([
            { next: 'The node is being released.' },
          ]),
        );
        await cluster.apply(pod('late', { spec: { nodeName } }));
      });
      await eventually(() => expect(log()).toMatch(/"phase":"Draining"[^]*"phase":"Running"/));
      await cluster.untilReady('late');
      expect((await cluster.get('node', nodeName)).spec.unschedulable).toBeUndefined();
      await cluster.kubectl('delete', 'pod/late');
      await cluster.untilNoNodes();
    });
    expect(shapes).toEqual(['small']);
  });

  it('leaves no guest when the pod goes while its node is on the way', async () => {
    const before = (await cluster.claims()).length;
    await cluster.apply(pod('brief'));
    await eventually(async () => expect((await cluster.claims()).length).toBeGreaterThan(before));
    await cluster.kubectl('delete', 'pod/brief');
    await cluster.untilNoNodes();
  });
});

describe('with a hold', () => {
  it('runs the next pod on the node that the last one left, and ends the guest when the cluster is deleted', async () => {
    // The longest name: its nodes' names must still be label values.
    cluster = await TestCluster.create(stack, 'h'.repeat(63), '--hold', '1h');
    for (const name of ['first', 'second']) {
      await cluster.apply(pod(name));
      await cluster.untilReady(name);
      await cluster.kubectl('delete', 'pod', name);
    }
    expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Running' } }]);
    const [guest] = await cluster.guests();
    await cluster.delete();
    expect(await stack.ebbJson('local', 'guests')).not.toContainEqual(guest);
  });
});
