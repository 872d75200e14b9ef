import { Clock } from '@ebbtide/clock';
import { ANNOTATIONS, PROVISIONED_BY, SCRATCH } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { drain } from './drain';
import { VOLUMES_WAIT_MS } from './hibernate';

const SINCE = Date.parse('2030-01-01T00:00:00Z');
const at = (ms: number) => new Date(SINCE + ms).toISOString();
const ownedBy = (kind: string) => ({ ownerReferences: [{ kind, name: 'owner', controller: true }] });
const mounting = (claimName: string) => ({ volumes: [{ persistentVolumeClaim: { claimName } }] });
const pod = (name: string, nodeName: string, metadata = {}, spec = {}): any => ({
  metadata: {
    name,
    namespace: 'default',
    creationTimestamp: at(-60_000),
    ...ownedBy('ReplicaSet'),
    ...metadata,
  },
  spec: { nodeName, ...spec },
  status: { phase: 'Running' },
});

/** Nodes a and b hibernate, and a has a database. `attempt` drains a. Evictions fail, as under a disruption budget. */
function setUp(...others: any[]) {
  const pods = new Set([pod('db', 'a', {}, mounting('durable')), ...others]);
  const deleted: string[] = [];
  const node = { metadata: { name: 'a' }, status: { conditions: [{ type: 'Ready', status: 'True' }] } };
  const lists: Record<string, object[]> = {
    PersistentVolumeClaim: [
      { metadata: { name: 'scratch', namespace: 'default' }, spec: { volumeName: 'v' } },
    ],
    PersistentVolume: [{ metadata: { name: 'v', annotations: { [PROVISIONED_BY]: SCRATCH.provisioner } } }],
  };
  const api: any = {
    get: async ({ kind }: any) => (kind === 'Node' ? node : undefined),
    list: async ({ kind }: any, { fieldSelector }: any = {}) => ({
      items:
        kind === 'Pod'
          ? [...pods].filter(({ spec }) =>
              ['status.phase=Running', `spec.nodeName=${spec.nodeName}`].includes(fieldSelector),
            )
          : (lists[kind] ?? []),
    }),
    patch: async ({ kind }: any) => expect(kind).toBe('Node'),
    call: async (method: string, path: string) =>
      expect([method, path]).toEqual(['PATCH', expect.stringMatching(/\/status$/)]),
    delete: async (_: unknown, { name }: any) => {
      deleted.push(name);
      [...pods].find(({ metadata }) => metadata.name === name).metadata.deletionTimestamp = at(3_600_000);
    },
  };
  const disruption = { reason: 'NodeReleased', message: 'A test.', lastTransitionTime: at(0) };
  const request = {
    mode: 'Hibernate',
    since: at(0),
    disruption,
    hibernatingNodes: () => new Set(['a', 'b']),
  } as const;
  const attempt = (ms = 0) => drain(api, 'a', request, Object.assign(new Clock(), { now: () => SINCE + ms }));
  return { node, pods, deleted, attempt };
}

it('does not take a node for empty because it is not Ready', async () => {
  const { node, deleted, attempt } = setUp();
  node.status.conditions = [];
  expect([(await attempt()).is, deleted]).toEqual(['waiting', ['db']]);
});

it('deletes the pods without evicting or replacing them, and those with volumes last', async () => {
  const web = pod('web', 'a');
  const { pods, deleted, attempt } = setUp(web);
  await attempt();
  expect([(await attempt()).is, deleted]).toEqual(['waiting', ['web']]);
  pods.delete(web);
  expect([(await attempt()).is, deleted]).toEqual(['waiting', ['web', 'db']]);
  pods.clear();
  expect(await attempt()).toEqual({ is: 'empty' });
});

it.each([{}, { deletionTimestamp: at(3_600_000) }])(
  'keeps a pod with a volume for up to five minutes for a pod with %j on another node',
  async (metadata) => {
    const { deleted, attempt } = setUp(pod('web', 'b', metadata));
    expect(await attempt(VOLUMES_WAIT_MS - 1)).toEqual({
      is: 'waiting',
      reason: expect.stringContaining('default/web'),
    });
    expect(deleted).toEqual([]);
    await attempt(VOLUMES_WAIT_MS);
    expect(deleted).toEqual(['db']);
  },
);

it.each([
  ['is on a node that stays', pod('web', 'c')],
  ['has a volume too', pod('web', 'b', {}, mounting('other'))],
  ['belongs to a DaemonSet', pod('web', 'b', ownedBy('DaemonSet'))],
  ['is past its grace period', pod('web', 'b', { deletionTimestamp: at(0) })],
  [
    'came back despite the cordon',
    pod('web', 'a', { creationTimestamp: at(0) }, { tolerations: [{ operator: 'Exists' }] }),
  ],
  [
    'is not demand, and was recreated on a node just before its cordon',
    pod('web', 'b', { creationTimestamp: at(1_000), annotations: { [ANNOTATIONS.notDemand]: 'true' } }),
  ],
])('does not keep a pod with a volume for a pod that %s', async (_, other) => {
  const { deleted, attempt } = setUp(other);
  await attempt(2_000);
  expect(deleted).toEqual(['db']);
});

it.each([
  ['would lose its work', pod('late', 'a', ownedBy('Job'))],
  ['No controller', pod('late', 'a', { ownerReferences: [] })],
  ['do-not-disrupt', pod('late', 'a', { annotations: { [ANNOTATIONS.doNotDisrupt]: 'true' } })],
  ['whose data would be lost', pod('late', 'a', {}, mounting('scratch'))],
  ['whose data would be lost', pod('late', 'a', ownedBy('DaemonSet'), mounting('scratch'))],
])('stops nothing if a pod has arrived since the decision: %s', async (reason, late) => {
  const { deleted, attempt } = setUp(pod('web', 'a'), late);
  expect([await attempt(), deleted]).toEqual([{ is: 'busy', reason: expect.stringContaining(reason) }, []]);
});

it.each([
  [59_999, 'waiting'],
  [60_000, 'empty'],
])('%d ms after its guest has joined, a drain that finds no Node is %s', async (ms, is) => {
  const api: any = { get: async () => undefined };
  const request: any = { mode: 'Hibernate', since: at(0), mayRegisterUntil: SINCE + 60_000 };
  const clock = Object.assign(new Clock(), { now: () => SINCE + ms });
  expect(await drain(api, 'a', request, clock)).toMatchObject({ is });
});
