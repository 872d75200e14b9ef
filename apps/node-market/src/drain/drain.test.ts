import { Clock } from '@ebbtide/clock';
import { createSavedPods, KubeError } from '@ebbtide/controller-kit';
import { ANNOTATIONS, DURABLE, PROVISIONED_BY, SCRATCH, UNMOUNT_LIMIT_MS } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { drain, undoDrain, type Drain } from './drain';
import { markPodsOn, removeNode } from './node-removal';

const HASH = 'pod-template-hash';
const READY = { conditions: [{ type: 'Ready', status: 'True' }] };
const MARK = { [ANNOTATIONS.notDemand]: 'true' };
const CLAIMED = { name: 'data', persistentVolumeClaim: { claimName: 'data' } };
const disruption = {
  reason: 'NodeReleased',
  message: 'A test.',
  lastTransitionTime: new Date().toISOString(),
};
const ownedBy = (kind: string, name: string) => [{ kind, name, uid: `${kind}/${name}`, controller: true }];
const object = (kind: string, name: string, metadata = {}, rest = {}): any => ({
  kind,
  metadata: {
    name,
    namespace: 'default',
    uid: `${kind}/${name}`,
    creationTimestamp: '2020-01-01T00:00:00Z',
    ...metadata,
  },
  ...rest,
});
const labels = { app: 'web', [HASH]: 'abc' };
const replica = (name: string, nodeName: string) =>
  object(
    'Pod',
    name,
    { labels, ownerReferences: ownedBy('ReplicaSet', 'web-abc') },
    { spec: { nodeName }, status: READY },
  );

/** A Deployment with one replica on node a, beside an empty node b. */
function setUp() {
  const parts = {
    pod: replica('old', 'a'),
    node: object('Node', 'a', {}, { status: READY }),
    other: object('Node', 'b', {}, { status: READY }),
    namespace: object('Namespace', 'default'),
    deployment: object('Deployment', 'web', {}, { spec: { selector: { matchLabels: { app: 'web' } } } }),
    set: object(
      'ReplicaSet',
      'web-abc',
      { ownerReferences: ownedBy('Deployment', 'web') },
      { spec: { replicas: 1, selector: { matchLabels: labels } } },
    ),
  };
  const objects = new Set(Object.values(parts));
  const all = ({ kind }: any) => [...objects].filter((each) => each.kind === kind);
  const done: string[] = [];
  const marked = new Set<string | undefined>();
  const faults: {
    unreadable?: string;
    eviction?: number;
    status?: number;
    dryRun?: number;
    creates?: number;
  } = {};
  const api: any = {
    get: async (kind: any, { name }: any) => {
      if (kind.kind === faults.unreadable) throw new KubeError('GET', {});
      return all(kind).find(({ metadata }) => metadata.name === name);
    },
    list: async (kind: any, { fieldSelector }: any = {}) => ({
      items: all(kind).filter(
        ({ spec }) => !fieldSelector || fieldSelector === `spec.nodeName=${spec.nodeName}`,
      ),
    }),
    patch: async ({ kind }: any, _: unknown, { metadata, spec }: any) => {
      if (spec?.taints) parts.node.spec = spec;
      if (metadata.finalizers) done.push('untrack');
      else if (kind === 'Pod')
        done.push(
          `label ${metadata.labels[HASH]}, annotation ${metadata.annotations[ANNOTATIONS.superseded]}`,
        );
      if (kind === 'Node' && metadata.labels) {
        parts.node.metadata.labels = metadata.labels;
        done.push(`mounts ${metadata.labels[DURABLE.nodeLabel]}`);
      }
    },
    apply: async (_: unknown, secret: any) => objects.add({ kind: 'Secret', ...secret }) && secret,
    delete: async ({ kind }: any, { name }: any) => {
      if (kind === 'Secret') objects.delete(all({ kind }).find(({ metadata }) => metadata.name === name));
      if (kind === 'Pod') done.push(marked.has(name) ? 'delete' : 'delete unmarked');
    },
    create: async (_: unknown, { spec }: any) => {
      if (faults.creates && faults.creates--) throw new KubeError('POST', {});
      done.push(`create on ${spec.nodeName ?? 'any node'}`);
    },
    call: async (method: string, path: string, { body }: any) => {
      if (method === 'PATCH') {
        if (faults.status) throw new KubeError('PATCH', { code: faults.status });
        expect(body.status.conditions).toMatchObject([{ type: 'DisruptionTarget', status: 'True' }]);
        return void marked.add(path.split('/').at(-2));
      }
      if (path.endsWith('dryRun=All')) throw new KubeError('POST', { code: faults.dryRun ?? 409 });
      if (faults.eviction) throw new KubeError('POST', { code: faults.eviction, message: 'No.' });
      if (!body.deleteOptions.dryRun) done.push('evict');
    },
  };
  const supersede = () =>
    Object.assign(parts.pod.metadata, {
      labels: { app: 'web' },
      annotations: { [ANNOTATIONS.superseded]: 'abc' },
      ownerReferences: [],
    });
  const pass = async (mode: Drain['mode'], more: Partial<Drain> = {}) =>
    (await drain(api, 'a', { mode, since: '2021-01-01T00:00:00Z', disruption, ...more }, new Clock())).is;
  return { ...parts, objects, api, done, marked, faults, supersede, pass };
}

type World = ReturnType<typeof setUp>;

describe('an idle node', () => {
  it.each(['pod', 'deployment', 'namespace'] as const)(
    'evicts a helper that is marked on its %s',
    async (where) => {
      const world = setUp();
      expect(await world.pass('IfEmpty')).toBe('busy');
      world[where].metadata.annotations = MARK;
      expect(await world.pass('IfEmpty')).toBe('waiting');
      expect(world.done).toEqual(['evict']);
    },
  );

  it.each(['Deployment', 'Namespace'])("decides nothing while a %s can't be read", async (kind) => {
    const { faults, pass } = setUp();
    faults.unreadable = kind;
    await expect(pass('IfEmpty')).rejects.toThrow(KubeError);
  });

  it("is held by a helper's budget only while another node is schedulable", async () => {
    const { pod, other, faults, pass } = setUp();
    pod.metadata.annotations = MARK;
    faults.eviction = 429;
    expect(await pass('IfEmpty')).toBe('waiting');
    other.spec = { unschedulable: true };
    expect(await pass('IfEmpty')).toBe('empty');
  });

  it.each([{ deletionTimestamp: '2020-06-01T00:00:00Z' }, { creationTimestamp: '2022-01-01T00:00:00Z' }])(
    'does not wait for a helper with %j',
    async (metadata) => {
      const { pod, pass } = setUp();
      Object.assign(pod.metadata, metadata, { annotations: MARK });
      expect(await pass('IfEmpty')).toBe('empty');
    },
  );
});

describe("a Deployment's lone replica", () => {
  it('is superseded, and is evicted only once its replacement is Ready elsewhere', async () => {
    const { objects, done, supersede, pass } = setUp();
    await pass('Evict');
    supersede();
    const next = { ...replica('new', 'b'), status: {} };
    objects.add(next);
    await pass('Evict');
    expect(done).toEqual(['label null, annotation abc']);
    next.status = READY;
    await pass('Evict');
    expect(done.slice(1)).toEqual(['evict']);
  });

  it.each<[string, (world: World) => unknown]>([
    ['its strategy is Recreate', ({ deployment }) => (deployment.spec.strategy = { type: 'Recreate' })],
    [
      'its maxSurge is 0',
      ({ deployment }) => (deployment.spec.strategy = { rollingUpdate: { maxSurge: 0 } }),
    ],
    ['its ReplicaSet has no Deployment', ({ set }) => (set.metadata.ownerReferences = [])],
    ["it is a StatefulSet's", ({ pod }) => (pod.metadata.ownerReferences = ownedBy('StatefulSet', 'web'))],
    ['it has a Ready sibling', ({ objects }) => objects.add(replica('sibling', 'b'))],
    ['it has a PersistentVolumeClaim', ({ pod }) => (pod.spec.volumes = [CLAIMED])],
    ['it is not Ready', ({ pod }) => (pod.status = {})],
    ['there is no other node', ({ objects, other }) => objects.delete(other)],
    ['its ReplicaSet has gone since', ({ objects, set, supersede }) => supersede() && objects.delete(set)],
    ['its ReplicaSet now wants none', ({ set, supersede }) => supersede() && (set.spec.replicas = 0)],
  ])('is evicted at once if %s', async (_, change) => {
    const world = setUp();
    change(world);
    await world.pass('Evict');
    expect(world.done).toEqual(['evict']);
  });

  it('gets no replacement if it could never be evicted', async () => {
    const { faults, done, pass } = setUp();
    faults.eviction = 403;
    expect([await pass('Evict'), done]).toEqual(['kept', []]);
  });

  it('gets a replacement beside a Ready sibling if its budget needs both', async () => {
    const { objects, deployment, faults, done, pass } = setUp();
    deployment.spec.replicas = 2;
    objects.add(replica('sibling', 'b'));
    faults.eviction = 429;
    expect([await pass('Evict'), done]).toEqual(['waiting', ['label null, annotation abc']]);
  });

  it('goes back to its ReplicaSet when its node is kept, or is deleted if that has gone', async () => {
    const { api, objects, set, done, supersede } = setUp();
    supersede();
    await undoDrain(api, 'a', new Clock());
    objects.delete(set);
    await undoDrain(api, 'a', new Clock());
    expect(done).toEqual(['label abc, annotation null', 'delete']);
  });
});

describe('a drain that evicts', () => {
  it('keeps the node for a pod that came despite the cordon', async () => {
    const { pod, done, pass } = setUp();
    pod.spec.tolerations = [{ operator: 'Exists' }];
    pod.metadata.creationTimestamp = '2021-01-01T00:00:00Z';
    expect([await pass('Evict'), done]).toEqual(['kept', []]);
  });

  it('starts no replacement when the node must go first', async () => {
    const { pass, done } = setUp();
    await pass('Evict', { atOnce: true });
    expect(done).toEqual(['evict']);
  });
});

it('keeps a node whose pod has been given a scratch volume since the decision', async () => {
  const { pod, objects, done, pass } = setUp();
  pod.spec.volumes = [CLAIMED];
  objects.add(object('PersistentVolumeClaim', 'data', {}, { spec: { volumeName: 'v' } }));
  objects.add(object('PersistentVolume', 'v', { annotations: { [PROVISIONED_BY]: SCRATCH.provisioner } }));
  expect([await pass('Evict'), done]).toEqual(['kept', []]);
});

describe('a node that has a volume mounted', () => {
  function mounting() {
    const world = setUp();
    world.node.metadata.annotations = { [DURABLE.inUseAnnotation]: 'pvc-1' };
    world.pod.spec.volumes = [CLAIMED];
    return world;
  }

  it('is empty only once its pods have gone and the volume is unmounted', async () => {
    const { node, pod, objects, done, pass } = mounting();
    expect([await pass('Evict'), done]).toEqual(['waiting', ['evict']]);
    objects.delete(pod);
    expect(await pass('Evict')).toBe('unmounting');
    node.metadata.annotations[DURABLE.inUseAnnotation] = '';
    expect(await pass('Evict')).toBe('empty');
  });

  it.each<[string, (world: World) => unknown, string[]]>([
    ['a PersistentVolumeClaim', () => undefined, ['delete']],
    ['an ephemeral volume', ({ pod }) => (pod.spec.volumes = [{ name: 'data', ephemeral: {} }]), ['delete']],
    ['only an emptyDir', ({ pod }) => (pod.spec.volumes = [{ name: 'data', emptyDir: {} }]), []],
    ['been deleted', ({ pod }) => (pod.metadata.deletionTimestamp = '2021-01-01T00:00:00Z'), []],
  ])(
    'stops a pod that a drain left only if that frees a volume: one that has %s',
    async (_, change, expected) => {
      const world = mounting();
      Object.assign(world.pod.metadata, { annotations: MARK, creationTimestamp: '2022-01-01T00:00:00Z' });
      change(world);
      expect([await world.pass('Evict'), world.done]).toEqual(['unmounting', expected]);
    },
  );

  it.each([
    ['true', ['mounts unmounting', 'delete', 'delete', 'mounts true']],
    ['false', ['delete', 'delete']],
  ])(
    'stops matching its volumes before a pod is deleted, until it is kept: label %s',
    async (value, expected) => {
      const { api, node, pod, done, pass } = mounting();
      node.metadata.labels = { [DURABLE.nodeLabel]: value };
      Object.assign(pod.metadata, {
        ownerReferences: ownedBy('DaemonSet', 'd'),
        creationTimestamp: '2999-01-01T00:00:00Z',
      });
      await pass('Force');
      await pass('Force');
      await undoDrain(api, 'a', new Clock());
      expect(done).toEqual(expected);
    },
  );

  it('is not waited for if it is not Ready', async () => {
    const { node, pass } = mounting();
    node.status = {};
    expect(await pass('Force')).toBe('empty');
  });
});

const onA = (name: string, metadata = {}, rest = {}) =>
  object('Pod', name, metadata, { spec: { nodeName: 'a' }, status: READY, ...rest });

describe('a pod that may not be moved', () => {
  it('keeps all pods on a node that need not go', async () => {
    const { objects, done, pass } = setUp();
    objects.add(onA('bare'));
    expect([await pass('Evict'), done]).toEqual(['kept', []]);
  });

  it('holds back no other on a node that is due, and keeps it only once those have gone', async () => {
    const { objects, pod, done, pass } = setUp();
    objects.add(onA('bare'));
    expect([await pass('Evict', { isDueForReplacement: true }), done]).toEqual([
      'waiting',
      ['label null, annotation abc'],
    ]);
    objects.delete(pod);
    expect([await pass('Evict', { isDueForReplacement: true }), done.length]).toEqual(['kept', 1]);
  });

  it('keeps a pod with which it shares a volume', async () => {
    const { objects, pod, done, pass } = setUp();
    pod.spec.volumes = [CLAIMED];
    objects.add(onA('bare', {}, { spec: pod.spec }));
    expect([await pass('Evict', { isDueForReplacement: true }), done]).toEqual(['kept', []]);
  });

  it.each([
    [{}, ['delete', 'create on any node']],
    [
      { ownerReferences: ownedBy('Job', 'j'), finalizers: ['batch.kubernetes.io/job-tracking'] },
      ['untrack', 'delete'],
    ],
    [{ managedFields: [{ fieldsV1: { 'f:nodeName': {} } }] }, []],
  ])("is recreated if it never started on a node that can't start pods: %j", async (metadata, expected) => {
    const { objects, pod, done, pass } = setUp();
    objects.delete(pod);
    objects.add(onA('unstarted', metadata, { status: { phase: 'Pending' } }));
    await pass('Evict', { isDueForReplacement: true });
    expect(done).toEqual([]);
    await pass('Evict', { isDueForReplacement: true, hasFault: true });
    expect(done).toEqual(expected);
  });
});

it.each([
  ['stays if admission would refuse it', { dryRun: 403 }, []],
  ['is made again although the first tries fail', { creates: 2 }, ['delete', 'create on any node']],
])('a bare pod that never started %s', async (_, fault, expected) => {
  const { api, objects, pod, done, faults, pass } = setUp();
  objects.delete(pod);
  objects.add(onA('unstarted', {}, { status: { phase: 'Pending' } }));
  Object.assign(faults, fault);
  await pass('Evict', { isDueForReplacement: true, hasFault: true });
  await createSavedPods(api);
  expect(done).toEqual(expected);
});

it('recreates a bare pod, once, after a crash that followed its deletion', async () => {
  const { api, objects, pod, done } = setUp();
  objects.delete(pod);
  objects.add(onA('unstarted', { annotations: { note: 'é€' } }, { status: { phase: 'Pending' } }));
  const request = { mode: 'Evict', since: '2021-01-01T00:00:00Z', disruption, hasFault: true } as const;
  await new Promise(
    (crash) => void drain({ ...api, create: () => new Promise(() => crash(0)) }, 'a', request, new Clock()),
  );
  expect(done).toEqual(['delete']);
  await expect(
    createSavedPods({ ...api, create: () => Promise.reject(new Error('down')) }),
  ).rejects.toThrow();
  const created: unknown[] = [];
  api.create = async (_: unknown, each: unknown) => created.push(each);
  await createSavedPods(api);
  await createSavedPods(api);
  expect(created).toEqual([
    { metadata: { namespace: 'default', name: 'unstarted', annotations: { note: 'é€' } }, spec: {} },
  ]);
});

it('does not wait for a faulty node to end a pod that is past its grace period', async () => {
  const { pod, pass } = setUp();
  pod.metadata.deletionTimestamp = '2021-01-01T00:00:00Z';
  expect([await pass('Evict'), await pass('Evict', { hasFault: true })]).toEqual(['waiting', 'empty']);
});

describe("a DaemonSet's pod", () => {
  function withDaemon() {
    const world = setUp();
    const daemon = onA('daemon', { ownerReferences: ownedBy('DaemonSet', 'shipper') });
    world.objects.add(daemon);
    return { ...world, daemon };
  }
  const inMs = (ms: number) => new Date(Date.now() + ms).toISOString();

  it('is deleted once the others have gone, and is waited for until its grace period ends', async () => {
    const { objects, node, pod, daemon, done, pass } = withDaemon();
    expect([await pass('Evict', { atOnce: true }), done]).toEqual(['waiting', ['evict']]);
    objects.delete(pod);
    expect([await pass('Evict'), done]).toEqual(['stopping-daemons', ['evict', 'delete']]);
    expect(node.spec.taints).toMatchObject([{ effect: 'NoSchedule' }]);
    daemon.metadata.deletionTimestamp = inMs(3_600_000);
    expect(await pass('Evict')).toBe('stopping-daemons');
    daemon.metadata.deletionTimestamp = inMs(-1);
    expect(await pass('Evict')).toBe('empty');
  });

  it.each<[string, (world: ReturnType<typeof withDaemon>) => unknown]>([
    ['it came despite the taint', ({ daemon }) => (daemon.metadata.creationTimestamp = inMs(0))],
    ['its node is not Ready', ({ node }) => (node.status = {})],
    ['it has had ten minutes', ({ node }) => (node.spec.taints[0].timeAdded = inMs(-600_000))],
  ])('is not waited for if %s', async (_, change) => {
    const world = withDaemon();
    world.objects.delete(world.pod);
    expect(await world.pass('IfEmpty')).toBe('stopping-daemons');
    change(world);
    expect(await world.pass('IfEmpty')).toBe('empty');
  });

  it('waits for the others only until half of the time after the deadline is gone', async () => {
    const { pod, marked, pass } = withDaemon();
    pod.metadata.deletionTimestamp = inMs(3_600_000);
    await pass('Deadline', { since: inMs(0), endsAt: Date.now() + 3_600_000 });
    expect([...marked]).toEqual([]);
    await pass('Deadline', { since: inMs(-200_000), endsAt: Date.now() + 100_000 });
    expect([...marked]).toEqual(['daemon']);
  });

  it.each(['delete', 'patch'])('keeps no node whose webhook has gone, so that a %s fails', async (verb) => {
    const { api, objects, node, pod, pass } = withDaemon();
    objects.delete(pod);
    node.spec = { unschedulable: true };
    api[verb] = () =>
      Promise.reject(new KubeError(verb, { code: 500, message: 'failed calling webhook "w"' }));
    expect(await pass('IfEmpty')).toBe('empty');
  });

  it('may come back to a node that is kept', async () => {
    const { api, objects, node, pod, pass } = withDaemon();
    node.spec = { taints: [{ key: 'theirs' }] };
    objects.delete(pod);
    await pass('IfEmpty');
    await undoDrain(api, 'a', new Clock());
    expect(node.spec.taints).toEqual([{ key: 'theirs' }]);
  });
});

describe('a forced drain', () => {
  const inMs = (ms: number) => new Date(Date.now() + ms).toISOString();

  it("gives each pod its grace period, and a DaemonSet's last", async () => {
    const { api, objects, pod, marked, pass } = setUp();
    const [bare, daemon] = [onA('bare'), onA('daemon', { ownerReferences: ownedBy('DaemonSet', 'shipper') })];
    objects.add(bare).add(daemon);
    const graces: unknown[] = [];
    api.delete = async (_kind: unknown, _ref: unknown, grace: unknown) => graces.push(grace);
    const forced = () => pass('Force', { since: inMs(0) });
    expect([await forced(), [...marked]]).toEqual(['waiting', ['old', 'bare']]);
    objects.delete(bare);
    pod.metadata.deletionTimestamp = inMs(3_600_000);
    expect([await forced(), marked.has('daemon')]).toEqual(['waiting', false]);
    await pass('Force', { since: inMs(-UNMOUNT_LIMIT_MS / 2) });
    expect(marked.has('daemon')).toBe(true);
    expect(graces).toEqual([undefined, undefined, undefined]);
  });

  it.each<[string, (world: World) => unknown]>([
    ['is past its grace period', ({ pod }) => (pod.metadata.deletionTimestamp = inMs(-1))],
    ['has finished', ({ pod }) => (pod.status = { phase: 'Succeeded' })],
    ['is on a node that is not Ready', ({ node }) => (node.status = {})],
    [
      'may not be deleted',
      ({ api }) => (api.delete = () => Promise.reject(new KubeError('DELETE', { code: 403 }))),
    ],
    [
      'came despite the cordon',
      ({ pod }) => {
        pod.spec.tolerations = [{ operator: 'Exists' }];
        pod.metadata.creationTimestamp = inMs(0);
      },
    ],
  ])('does not wait for a pod that %s', async (_, change) => {
    const world = setUp();
    change(world);
    expect(await world.pass('Force')).toBe('empty');
  });
});

describe('the condition DisruptionTarget', () => {
  it.each<[string, (world: World) => Promise<unknown>]>([
    ['at the deadline', ({ pass }) => pass('Deadline')],
    ['with its lost node', ({ api }) => removeNode(api, 'a', disruption)],
  ])('comes before a pod is deleted %s', async (_, end) => {
    const world = setUp();
    await end(world);
    expect(world.done).toEqual(['delete']);
  });

  it('goes to each unfinished pod of a guest that is about to end', async () => {
    const { api, objects, marked } = setUp();
    objects.add(onA('done', {}, { status: { phase: 'Succeeded' } }));
    await markPodsOn(api, 'a', disruption);
    expect([...marked]).toEqual(['old']);
  });

  it("is waited for if the write fails, and is left out if the cluster's policy refuses it", async () => {
    const { faults, done, pass } = setUp();
    faults.status = 500;
    await expect(pass('Deadline')).rejects.toThrow(KubeError);
    faults.status = 403;
    await pass('Deadline');
    expect(done).toEqual(['delete unmarked']);
  });
});
