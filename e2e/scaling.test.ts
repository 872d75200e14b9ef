import { readdirSync, renameSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { deployment, pod, TestCluster } from './support/cluster';
import { eventually, outsideFile } from './support/shell';
import { Stack } from './support/stack';

const stack = await Stack.open();
const boutique = outsideFile('data/workloads/online-boutique.yaml');
let cluster: TestCluster;

/** The shapes of the claims that the work made. */
async function rentedFor(work: () => Promise<unknown>) {
  const before = (await cluster.claims()).length;
  await work();
  return (await cluster.claims()).slice(before).map(({ spec }) => spec.shape.name);
}

const boundPods = async () => (await cluster.get('pods')).items.filter(({ spec }: any) => spec.nodeName);

describe('with no hold, and at most two nodes', () => {
  beforeAll(async () => {
    cluster = await TestCluster.create(stack, 'scaling', '--hold', '0s', '--max-nodes', '2');
  });
  afterAll(() => cluster.delete());

  (boutique ? it : it.skip)(
    'binds all of Online Boutique on one small node, and returns to zero',
    async () => {
      const shapes = await rentedFor(async () => {
        await cluster.kubectl('apply', '-f', boutique!);
        await eventually(async () => expect(await boundPods()).toHaveLength(12));
        await cluster.kubectl('delete', '-f', boutique!);
        await cluster.untilNoNodes();
      });
      expect(shapes).toEqual(['small']);
    },
  );

  it('rents the cheapest shape that fits, nothing for a pod that none fits, and keeps no node for a DaemonSet', async () => {
    const { spec, ...rest } = deployment('agent', 1, { cpu: '1' });
    const daemonSet = { ...rest, kind: 'DaemonSet', spec: { ...spec, replicas: undefined } };
    const shapes = await rentedFor(async () => {
      // With the DaemonSet's CPU, 1500m is too much for a small node.
      await cluster.apply(daemonSet, pod('giant', { cpu: '100' }), pod('fits', { cpu: '1500m' }));
      await cluster.untilReady('fits');
      expect((await cluster.get('nodes')).items[0].status).toMatchObject({
        capacity: { cpu: '4', memory: '8Gi' },
        allocatable: { cpu: '3900m' },
      });
      await eventually(async () => expect(await boundPods()).toHaveLength(2));
      await cluster.kubectl('delete', 'pod', 'fits');
      await cluster.untilNoNodes();
    });
    expect(shapes).toEqual(['medium']);
    await cluster.kubectl('delete', 'daemonset/agent', 'pod/giant');
  });

  it('stops at the cap, and gives back a node that falls idle while another works', async () => {
    const shapes = await rentedFor(async () => {
      await cluster.apply(deployment('wide', 3, { cpu: '7' }));
      await eventually(async () =>
        expect((await cluster.get('deployment', 'wide')).status).toMatchObject({
          replicas: 3,
          readyReplicas: 2,
        }),
      );
      expect(await cluster.guests()).toHaveLength(2);
      await cluster.kubectl('scale', 'deployment/wide', '--replicas=1');
      await eventually(async () => expect((await cluster.get('nodes')).items).toHaveLength(1));
      expect(await cluster.guests()).toHaveLength(1);
      expect((await cluster.get('deployment', 'wide')).status.readyReplicas).toBe(1);
      await cluster.kubectl('delete', 'deployment/wide');
      await cluster.untilNoNodes();
    });
    expect(shapes).toEqual(['large', 'large']);
  });

  it('fetches the node bundle from the gateway where the bidder has no cache', async () => {
    const [hash] = readdirSync(stack.folder.run('guest-cache/sha256'));
    const [cached, hidden] = [stack.folder.run('guest-cache/sha256', hash!), stack.folder.run('hidden')];
    renameSync(cached, hidden);
    try {
      const volume = {
        spec: { volumes: [{ name: 'opt', hostPath: { path: '/opt/ebbtide' } }] },
        container: { volumeMounts: [{ name: 'opt', mountPath: '/fetched' }] },
      };
      await cluster.apply(pod('cold', volume));
      await cluster.untilReady('cold');
      expect(await cluster.kubectl('exec', 'cold', '--', 'ls', '/fetched')).toBe(`${hash}\n`);
    } finally {
      renameSync(hidden, cached);
    }
    await cluster.kubectl('delete', 'pod/cold');
    await cluster.untilNoNodes();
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
