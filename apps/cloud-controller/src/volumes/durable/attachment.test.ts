import { describe, expect, it } from '@jest/globals';
import { attachedElsewhereLabel, DURABLE } from '@ebbtide/sdk';
import { labelChanges, misplacedPods, usersByHandle, wantedNode, type ClusterNodes } from './attachment';
import { DurableStorage } from './storage';

const HANDLE = 'pvc-1';
const LABEL = attachedElsewhereLabel(HANDLE);
const deleting = { deletionTimestamp: '2026-01-01T00:00:00Z' };
const volumeOn = (node?: string, handle = HANDLE): any => ({
  spec: { handle, attachment: node && { id: 'id', node, nodeClaim: `${node}-uid` } },
});
const heeding = (...keys: string[]) => ({
  spec: {
    nodeAffinity: { required: { nodeSelectorTerms: keys.map((key) => ({ matchExpressions: [{ key }] })) } },
  },
});
const user = (node: string, metadata = {}, phase = 'Pending', pv: object = heeding(LABEL)): any => ({
  node,
  pod: { metadata: { name: `on-${node}`, ...metadata }, status: { phase } },
  pv,
});
const nodes = (more: Partial<ClusterNodes> = {}): ClusterNodes => ({
  get: () => ({ metadata: { labels: { [LABEL]: 'true' } } }),
  nodeClaimOf: (name) => `${name}-uid`,
  hasEnded: () => false,
  ...more,
});
const mounted = (handles: string) => ({
  get: () => ({ metadata: { annotations: { [DURABLE.inUseAnnotation]: handles } } }),
});
const heldBy = (uid: string | undefined) => ({
  nodeClaimOf: (name: string) => (name === 'a' ? uid : `${name}-uid`),
});

describe('wantedNode', () => {
  it.each<[string, any[], Partial<ClusterNodes>]>([
    ['a pod there uses it, though an older one waits', [user('b'), user('a')], {}],
    ['its pod there is still ending', [user('a', deleting), user('b')], {}],
    ['the agent still has it mounted', [user('b')], mounted(`pvc-0,${HANDLE}`)],
    ['its node may be about to be adopted', [user('b'), user('a')], heldBy(undefined)],
  ])('keeps the attachment while %s', (_, users, more) => {
    const volume = volumeOn('a');
    expect(wantedNode(volume, users, nodes(more))).toBe(volume.spec.attachment);
  });

  it.each<[string, string | undefined, any[], Partial<ClusterNodes>, string | undefined]>([
    ["to the oldest pod's node", undefined, [user('b'), user('a')], {}, 'b-uid'],
    ['past a pod that is ending', undefined, [user('a', deleting), user('b')], {}, 'b-uid'],
    ['past a node that no NodeClaim holds', undefined, [user('a'), user('b')], heldBy(undefined), 'b-uid'],
    ['on once it is unmounted', 'a', [user('b')], mounted('pvc-10'), 'b-uid'],
    [
      'on at once from a node whose contract is over',
      'a',
      [user('a'), user('b')],
      { ...mounted(HANDLE), ...heldBy(undefined), hasEnded: (uid) => uid === 'a-uid' },
      'b-uid',
    ],
    ["to a new guest that has the old one's name", 'a', [user('a')], heldBy('new-uid'), 'new-uid'],
    ['nowhere when no pod uses it', 'a', [], {}, undefined],
  ])('moves it %s', (_, from, users, more, nodeClaim) => {
    expect(wantedNode(volumeOn(from), users, nodes(more))?.nodeClaim).toBe(nodeClaim);
  });
});

describe("a volume's users", () => {
  const claimed = { name: 'data', persistentVolumeClaim: { claimName: 'db-data' } };
  const ephemeral = { volumes: [{ name: 'data', ephemeral: {} }] };
  const pod = (metadata = {}, spec = {}, phase = 'Running'): any => ({
    metadata: {
      namespace: 'a',
      name: 'db',
      uid: 'db-uid',
      creationTimestamp: '2025-01-01T00:00:00Z',
      ...metadata,
    },
    spec: { nodeName: 'n', volumes: [claimed], ...spec },
    status: { phase },
  });
  function usersAmong(pods: any[], uid = 'bound') {
    const pvc: any = {
      metadata: { namespace: 'a', name: 'db-data', uid, ownerReferences: [{ uid: 'db-uid' }] },
      spec: { volumeName: 'v' },
    };
    const spec = { claimRef: { uid: 'bound' }, csi: { driver: DURABLE.driver, volumeHandle: HANDLE } };
    const storage = new DurableStorage([pvc], [{ metadata: { name: 'v' }, spec }], [], []);
    return usersByHandle(pods, storage)
      .get(HANDLE)
      ?.map((each) => each.pod.metadata?.name);
  }

  it('are the pods that name its PVC or own it, oldest first', () => {
    const young = pod({ name: 'young', uid: 'other', creationTimestamp: '2026-01-01T00:00:00Z' });
    expect(usersAmong([young, pod({}, ephemeral)])).toEqual(['db', 'young']);
  });

  it.each<[string, object, string | undefined]>([
    ['is not scheduled', pod({}, { nodeName: undefined }), undefined],
    ['has finished', pod({}, {}, 'Succeeded'), undefined],
    ['is of another namespace', pod({ namespace: 'b' }), undefined],
    ['is a mirror pod', pod({ annotations: { 'kubernetes.io/config.mirror': '' } }), undefined],
    ["only has the name of an ephemeral PVC's owner", pod({ uid: 'later' }, ephemeral), undefined],
    ['has a PVC that names the volume and is not bound to it', pod(), 'unbound'],
  ])('include no pod that %s', (_, given, uid) => {
    expect(usersAmong([given], uid)).toBeUndefined();
  });
});

it('labels a node for just the volumes that are attached to another', () => {
  const present = ['here', 'known', 'detached', 'erased'].map((handle) => [
    attachedElsewhereLabel(handle),
    'true',
  ]);
  const node = { metadata: { name: 'a', labels: { own: 'x', ...Object.fromEntries(present) } } };
  const volumes = [
    volumeOn('a', 'here'),
    volumeOn('b', 'known'),
    volumeOn('b', 'new'),
    volumeOn(undefined, 'detached'),
  ];
  expect(labelChanges(node, volumes)).toEqual({
    [attachedElsewhereLabel('new')]: 'true',
    [attachedElsewhereLabel('here')]: null,
    [attachedElsewhereLabel('detached')]: null,
    [attachedElsewhereLabel('erased')]: null,
  });
});

describe('a pod on another node than its volume', () => {
  it('is misplaced while a pod uses the volume where it is', () => {
    const stray = user('b');
    expect(misplacedPods(volumeOn('a'), [user('a'), stray], nodes())).toEqual([stray.pod]);
  });

  it.each<[string, any[], Partial<ClusterNodes>]>([
    ['the volume is about to come to it', [user('a', deleting), user('b')], {}],
    ['it has started', [user('a'), user('b', {}, 'Running')], {}],
    ['it is ending', [user('a'), user('b', deleting)], {}],
    ['its node lacks the label', [user('a'), user('b')], { get: () => ({}) }],
    ['its PersistentVolume has no affinity', [user('a'), user('b', {}, 'Pending', {})], {}],
    ['a term ignores the label', [user('a'), user('b', {}, 'Pending', heeding(LABEL, 'zone'))], {}],
  ])('is left alone if %s', (_, users, more) => {
    expect(misplacedPods(volumeOn('a'), users, nodes(more))).toEqual([]);
  });
});
