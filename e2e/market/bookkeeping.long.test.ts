import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import * as market from '@ebbtide/market';
import { homeNamespace, refOf, type ClusterRef } from '@ebbtide/sdk';
import { deployment, refusing, TestCluster } from '../support/cluster';
import { participant, readerOf } from '../support/market';
import { eventually, kill } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const bus = await stack.connectBus();
const reader = readerOf(stack);
const owner = await participant(stack, 'local');
const SYSTEM = ['-n', 'ebbtide-system'];
const InfraRecords = { nsid: 'dev.ebbtide.infra', schema: market.FreeTerms.schema };
let cluster: TestCluster;
let ref: ClusterRef;

const snapshot = async () => (await bus.send('ebb.v1.cloud-controller.snapshot', { cluster: ref })).snapshot;
const overHttp = (id: string, token: string) =>
  fetch(`http://${stack.network.address('cloud-controller')}/v1/snapshots/${id}`, {
    headers: { authorization: `Bearer ${token}` },
  });
const store = (text: string) =>
  stack.hosting(
    'patch',
    'configmap',
    ...SYSTEM,
    `instances-${cluster.id}`,
    '-p',
    JSON.stringify({ data: { snapshot: text } }),
  );
const nodeNames = async () =>
  (await cluster.get('nodes')).items.map(({ metadata }: any) => metadata.name).sort();
const node = (name: string, providerID?: string) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name },
  spec: { providerID, unschedulable: true },
});
const infra = async () => (await cluster.hosted('infras'))[0];
const grantKey = async () => market.rbacKey((await cluster.hosted('computecontracts'))[0].status.accept.uri);

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'books', '--hold', '1h');
  ref = refOf(await stack.api.getCluster('books'));
});
afterAll(() => Promise.all([bus.close(), cluster.delete()]));

describe('a cluster that cannot rent', () => {
  it.each([
    ['NoHome', 'default', stack.account],
    ['NoAccount', undefined, `did:plc:${'a'.repeat(24)}`],
  ])('says %s', async (reason, given, account) => {
    const namespace = given ?? homeNamespace(account);
    const spec = { id: 'a'.repeat(20), account, store: 'unused', running: false, grants: [] };
    await stack.applyToHosting(
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      { apiVersion: 'ebbtide.dev/v1alpha1', kind: 'Cluster', metadata: { namespace, name: 'stray' }, spec },
    );
    try {
      await eventually(async () =>
        expect(
          (await stack.hostingJson('cluster', '-n', namespace, 'stray')).status.conditions,
        ).toMatchObject([{ type: 'NodeProvisionBlocked', reason }]),
      );
      const command = {
        cluster: { namespace, name: 'stray', id: spec.id },
        after: 0,
        shapes: ['small'],
        reason: 'A test.',
      };
      await expect(bus.send('ebb.v1.node-market.provision', command)).rejects.toThrow(
        /rents nothing|nothing can be rented/,
      );
    } finally {
      await stack.hosting('delete', 'cluster', '-n', namespace, 'stray');
    }
  });
});

describe('a guest whose Node is refused', () => {
  it("leaves its agent's and its kubelet's last lines on the NodeClaim", async () => {
    await cluster.apply(
      ...refusing(
        'no-nodes',
        { operations: ['CREATE'], resources: ['nodes'] },
        { expression: 'false', message: 'no room at the inn' },
      ),
    );
    const probe = { input: JSON.stringify(node('probe')) };
    await eventually(async () =>
      expect(
        (await cluster.startKubectl(['create', '--dry-run=server', '-f', '-'], probe).done).stderr,
      ).toContain('no room'),
    );
    await cluster.provision(bus, 'small');
    await cluster.untilClaim({ hardware: { cpu: 2_000, memory: 4 * 2 ** 30 }, agentLog: expect.anything() });
    await kill((await cluster.guests())[0].pid);
    await cluster.untilClaim({ teardown: 'Done' });
    expect(await stack.ebb('nodes', 'books', '-o', 'wide')).toMatch(
      /books-node1:\n[^]*agent: .*Joined as books-node1[^]*kubelet: /,
    );
    await cluster.kubectl('delete', 'validatingadmissionpolicies,validatingadmissionpolicybindings', '--all');
    await cluster.forgetClaims();
  });
});

describe('with a node', () => {
  it('that is named past a Node of another provider, which is left alone', async () => {
    // The policy of the last test takes a moment to lapse.
    await eventually(() => cluster.apply(node('books-node1', 'elsewhere://1')));
    await eventually(async () => expect(await nodeNames()).toEqual(['books-node1']));
    await cluster.apply(deployment('app', 1));
    await cluster.untilServing();
    expect(await nodeNames()).toEqual(['books-node1', 'books-node2']);
  });

  it('a deleted grant is written again', async () => {
    await owner.delete(market.RbacGrants, await grantKey());
    await eventually(async () =>
      expect(await reader.find(owner.did, market.RbacGrants, await grantKey())).toBeDefined(),
    );
  });

  it('the Infra is applied, is published without names, and is put right after an edit', async () => {
    const { metadata, spec } = await stack.hostingJson(
      'infra',
      ...SYSTEM,
      cluster.id,
      '--show-managed-fields',
    );
    const { uid } = (await cluster.lastClaim()).metadata;
    expect(metadata.managedFields).toMatchObject([{ manager: 'node-market', operation: 'Apply' }]);
    expect(spec.entries).toMatchObject([
      {
        claimUid: uid,
        node: { name: 'books-node2' },
        contract: { cpus: 2 },
        secrets: { role: `node-${uid}` },
      },
    ]);
    const record = (await reader.find(owner.did, InfraRecords, cluster.id))!.value;
    expect(record['entries']).toEqual([{ claimUid: uid, ...spec.entries[0].contract }]);
    expect(JSON.stringify(record)).not.toContain('books');

    const entries = [
      { ...spec.entries[0], secrets: undefined },
      { ...spec.entries[0], claimUid: 'an-older-claim-of-that-name' },
    ];
    await stack.hosting(
      'patch',
      'infra',
      ...SYSTEM,
      cluster.id,
      '--type=merge',
      '-p',
      JSON.stringify({ spec: { entries } }),
    );
    await eventually(async () => expect((await infra()).spec).toEqual(spec));
  });

  it('a restart of both services writes nothing, and the snapshot keeps its version', async () => {
    const stored = () =>
      Promise.all([cluster.hosted('ebbtide'), snapshot(), reader.find(owner.did, InfraRecords, cluster.id)]);
    const before = await eventually(async () => {
      const first = await stored();
      await sleep(1_000);
      expect(await stored()).toEqual(first);
      return first;
    });
    await Promise.all([stack.restart('node-market'), stack.restart('cloud-controller')]);
    await sleep(1_000);
    expect(await stored()).toEqual(before);
  });

  it('the snapshot is served over HTTP too, to those who have the token', async () => {
    const { nats } = stack.record.secrets;
    expect(await (await overHttp(cluster.id, nats)).json()).toEqual({ snapshot: await snapshot() });
    const statuses = [overHttp(cluster.id, 'wrong'), overHttp('0'.repeat(20), nats), overHttp('x', nats)];
    expect((await Promise.all(statuses)).map(({ status }) => status)).toEqual([401, 404, 400]);
  });

  it('a snapshot that is older, damaged or missing deletes no Node, and a current one deletes only a stray', async () => {
    const before = await snapshot();
    const all = ['books-node1', 'books-node2', 'stray'];
    await stack.whileStopped(['node-market'], async () => {
      await store(JSON.stringify({ ...before, version: before.version - 1, instances: [] }));
      await cluster.apply(node('stray', `ebbtide://${cluster.id}/gone`));
      await sleep(500);
      expect([await snapshot(), await nodeNames()]).toEqual([before, all]);
      await store('{"instances":');
      await stack.restart('cloud-controller');
      await expect(snapshot()).rejects.toMatchObject({ code: 'not-found' });
      await stack.hosting('delete', 'configmap', ...SYSTEM, `instances-${cluster.id}`);
      await sleep(500);
      expect(await nodeNames()).toEqual(all);
    });
    await eventually(async () => expect(await nodeNames()).toEqual(all.slice(0, 2)));
    const after = await snapshot();
    expect(after.instances).toEqual(before.instances);
    expect(after.version).toBeGreaterThan(before.version);
  });

  it('a node whose NodeClaim vanished is adopted, with no secrets, and its pod runs on', async () => {
    const [{ metadata, spec }, guests, pods] = [
      await cluster.lastClaim(),
      await cluster.guests(),
      (await cluster.get('pods')).items,
    ];
    await stack.removeByForce('nodeclaim', metadata);
    expect(await cluster.untilClaim({ phase: 'Running' })).toMatchObject({
      metadata: { name: metadata.name },
      spec: { adopts: metadata.uid, address: spec.address, expiresAt: spec.expiresAt },
    });
    await cluster.untilServing();
    expect(await cluster.guests()).toEqual(guests);
    expect((await cluster.get('pods')).items).toMatchObject([{ metadata: { uid: pods[0].metadata.uid } }]);
    expect((await infra()).spec.entries).toEqual([
      { claimUid: metadata.uid, node: expect.anything(), contract: expect.anything() },
    ]);
    await eventually(async () =>
      expect(await reader.find(owner.did, market.RbacGrants, await grantKey())).toBeUndefined(),
    );
  });

  it('a release waits until the tenant can be reached, and keeps a node that holds work', async () => {
    const { metadata } = await cluster.lastClaim();
    const apiServer = cluster.apiServerPid();
    process.kill(apiServer, 'SIGSTOP');
    try {
      await bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, reason: 'A test.' });
      await sleep(1_000);
      expect((await cluster.lastClaim()).status).toMatchObject({ phase: 'Draining' });
      expect((await cluster.hosted('computecontracts'))[0].metadata.deletionTimestamp).toBeUndefined();
    } finally {
      process.kill(apiServer, 'SIGCONT');
    }
    await cluster.untilClaim({ phase: 'Running' });
    expect((await cluster.get('node', metadata.name)).spec.unschedulable).toBeUndefined();
  });

  it("a node that is kept keeps someone else's cordon", async () => {
    const { metadata } = await cluster.lastClaim();
    await cluster.kubectl('cordon', metadata.name);
    expect(
      await bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, reason: 'A test.' }),
    ).toEqual({ outcome: 'draining' });
    await cluster.untilClaim({ phase: 'Running' });
    expect((await cluster.get('node', metadata.name)).spec.unschedulable).toBe(true);
  });

  it('deleting the Infra ends its contract first, and a new Infra takes the next NodeClaim', async () => {
    const [{ metadata }, [guest]] = [await infra(), await cluster.guests()];
    await stack.hosting('delete', 'infra', ...SYSTEM, cluster.id, '--wait=false');
    await eventually(async () => expect((await infra())?.metadata.uid).not.toBe(metadata.uid));
    expect(await stack.ebbJson('local', 'guests')).not.toContainEqual(guest);
    await cluster.untilServing();
    const next = await infra();
    expect(next.metadata.uid).not.toBe(metadata.uid);
    expect(next.spec.entries).toMatchObject([{ node: { name: 'books-node3' } }]);
  });

  it('NodeClaims made at once all get an entry, a contract, a place in the snapshot and an expiry of their own', async () => {
    expect((await cluster.provision(bus, 'small', 'small')).claims).toEqual(['books-node4', 'books-node5']);
    await eventually(async () => {
      const counted = [
        (await infra()).spec.entries,
        await cluster.hosted('computecontracts'),
        (await snapshot()).instances,
      ];
      expect(counted.map(({ length }) => length)).toEqual([3, 3, 3]);
    });
    const [a, b, c] = (await cluster.claims())
      .slice(-3)
      .map(({ spec }) => Date.parse(spec.expiresAt!))
      .sort();
    expect(Math.min(b! - a!, c! - b!)).toBeGreaterThanOrEqual(600_000);
  });

  it('switching off ends every contract though the tenant cannot be reached, and leaves no Infra, record or instance', async () => {
    const apiServer = cluster.apiServerPid();
    process.kill(apiServer, 'SIGSTOP');
    try {
      await stack.hosting(
        'patch',
        'cluster',
        '-n',
        ref.namespace,
        'books',
        '--type=merge',
        '-p',
        '{"spec":{"running":false}}',
      );
      await eventually(async () => expect(await cluster.hosted('infras,computecontracts')).toEqual([]));
      expect(await cluster.guests()).toEqual([]);
    } finally {
      process.kill(apiServer, 'SIGCONT');
    }
    expect(await reader.find(owner.did, InfraRecords, cluster.id)).toBeUndefined();
    await eventually(async () => expect((await snapshot()).instances).toEqual([]));
    expect((await stack.api.getCluster('books')).status.nodeExpiry).toBe(0);
  });
});
