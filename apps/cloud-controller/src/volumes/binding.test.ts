import { describe, expect, it } from '@jest/globals';
import { DEFAULT_CLASS, DURABLE, SCRATCH } from '@ebbtide/sdk';
import { nextSteps } from './binding';
import { foldersByNode, successorOf } from './scratch';
import { SELECTED_NODE, WANTED_PROVISIONER } from './steps';

const classes = [
  {
    metadata: { name: 'scratch' },
    provisioner: SCRATCH.provisioner,
    volumeBindingMode: 'WaitForFirstConsumer',
    reclaimPolicy: 'Delete',
  },
  { metadata: { name: 'nfs' }, provisioner: 'nfs.example.com', volumeBindingMode: 'Immediate' },
];
const snapshotOf = (providerId: string): any => ({ instances: [{ name: 'n', providerId }] });
const pvc = (storageClassName: string, annotations = {}, spec = {}, name = 'data'): any => ({
  metadata: { namespace: 'a', name, uid: `${name}-uid`, annotations },
  spec: {
    storageClassName,
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '2Gi' } },
    ...spec,
  },
});
const pv = (name: string, storage: string, spec = {}): any => ({
  metadata: { name },
  spec: { accessModes: ['ReadWriteOnce'], capacity: { storage }, ...spec },
  status: { phase: 'Available' },
});
const steps = (pvcs: any[], pvs: any[] = [], more = {}): any[] =>
  nextSteps({ pvcs, pvs, classes, snapshot: snapshotOf('guest'), hasNode: () => false, ...more });

describe('a scratch volume', () => {
  const selected = pvc('scratch', { [SELECTED_NODE]: 'n' });
  const [{ pv: made }] = steps([selected]);

  it('is provisioned only once the scheduler has chosen a node that is rented', () => {
    expect(made.spec.local.path).toBe(`${SCRATCH.folder}/pvc-data-uid`);
    expect([steps([pvc('scratch')]), steps([selected], [], { snapshot: undefined })]).toEqual([[], []]);
    expect(steps([pvc('scratch', { [SELECTED_NODE]: 'gone' })])).toMatchObject([
      { patch: { metadata: { annotations: { [SELECTED_NODE]: null } } } },
    ]);
  });

  it('is refused as a block device, once', () => {
    const block = pvc('scratch', { [SELECTED_NODE]: 'n' }, { volumeMode: 'Block' });
    const [{ patch, notice }] = steps([block]);
    expect(notice.message).toContain('Block');
    Object.assign(block.metadata.annotations, patch.metadata.annotations);
    expect(steps([block])).toEqual([]);
  });

  it('is replaced if its guest is gone, even if another has its name, and never while that is unknown', () => {
    const isRenewed = (snapshot: unknown) =>
      steps([selected], [made], { snapshot }).some((step) => step.do === 'replace');
    expect([snapshotOf('guest'), snapshotOf('another'), undefined].map(isRenewed)).toEqual([
      false,
      true,
      false,
    ]);
  });

  it('keeps its folder while either its PVC or its PV exists', () => {
    const folders = (pvcs: any[], pvs: any[]) => foldersByNode({ pvcs, pvs, classes }).get('n');
    expect([
      folders([selected], []),
      folders([], [made]),
      folders([selected], [made]),
      folders([], []),
    ]).toEqual([...Array(3).fill('pvc-data-uid'), undefined]);
    expect(steps([], [made])).toMatchObject([{ do: 'release', discard: true }]);
  });

  it('has its PVC recreated with only what the tenant wrote', () => {
    const bound = pvc(
      'scratch',
      { [SELECTED_NODE]: 'n', 'pv.kubernetes.io/bind-completed': 'yes', own: 'x' },
      { volumeName: 'v' },
    );
    const { metadata, spec } = pvc('scratch', { own: 'x' });
    expect(successorOf(bound)).toEqual({ metadata: { ...metadata, uid: undefined }, spec });
  });
});

describe('a class that waits for the first consumer', () => {
  const waiting = (provisioner: string) => ({
    classes: [{ metadata: { name: 'late' }, provisioner, volumeBindingMode: 'WaitForFirstConsumer' }],
  });

  it('waits for no node if its volumes are durable', () => {
    expect(steps([pvc('late')], [], waiting('nfs.example.com'))).toEqual([]);
    expect(steps([pvc('late')], [], waiting(DURABLE.driver))).toMatchObject([
      { patch: { metadata: { annotations: { [WANTED_PROVISIONER]: DURABLE.driver } } } },
    ]);
  });

  it('takes a free durable volume before it asks for a new one', () => {
    const free = pv('retained', '2Gi', { storageClassName: 'late' });
    expect(steps([pvc('late')], [free], waiting(DURABLE.driver))).toMatchObject([
      { pv: free, patch: { spec: { claimRef: { name: 'data' } } } },
    ]);
  });
});

describe("a tenant's own volume", () => {
  it('is bound to one PVC, if it is the smallest that fits', () => {
    const pvs = [
      pv('large', '9Gi'),
      pv('small', '1Gi'),
      pv('right', '3Gi'),
      pv('other', '2Gi', { storageClassName: 'x' }),
    ];
    const taken = steps(
      ['a', 'b', 'c'].map((name) => pvc('', {}, {}, name)),
      pvs,
    );
    expect(taken.map((step) => [step.pv.metadata.name, step.patch.spec.claimRef.name])).toEqual([
      ['right', 'a'],
      ['large', 'b'],
    ]);
  });

  it('is left to its own provisioner, and never deleted by us', () => {
    expect(steps([pvc('nfs')])).toMatchObject([
      { patch: { metadata: { annotations: { [WANTED_PROVISIONER]: 'nfs.example.com' } } } },
    ]);
    const left = pv('v', '2Gi', {
      hostPath: { path: '/tmp/x' },
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { namespace: 'a', name: 'data', uid: 'old' },
    });
    expect(steps([pvc('')], [left])).toMatchObject([{ do: 'release', discard: false }]);
  });
});

it('gives the default class to a PVC that names none, and is not stopped by an absurd size', () => {
  const usual = { ...classes[0], metadata: { name: 'usual', annotations: { [DEFAULT_CLASS]: 'true' } } };
  const absurd = pvc('', {}, { resources: { requests: { storage: '1e102' } } }, 'absurd');
  expect(steps([absurd, pvc(undefined as any)], [pv('v', '1Gi')], { classes: [usual] })).toMatchObject([
    { patch: { spec: { storageClassName: 'usual' } } },
  ]);
});

it('completes a binding, and marks the PVC as Lost once its PV is gone', () => {
  const named = (annotations = {}) => pvc('', annotations, { volumeName: 'v' });
  const reserved = pv('v', '2Gi', { claimRef: { namespace: 'a', name: 'data', uid: 'data-uid' } });
  const completed = { 'pv.kubernetes.io/bind-completed': 'yes' };
  const bound = { ...named(completed), status: { phase: 'Bound' } };

  expect(steps([pvc('')], [reserved])).toMatchObject([
    { patch: { metadata: { annotations: completed }, spec: { volumeName: 'v' } } },
  ]);
  expect(steps([named()], [reserved])).toMatchObject([
    { do: 'patch-pvc', patch: { metadata: { annotations: completed } } },
    { do: 'patch-pv', patch: { status: { phase: 'Bound' } } },
  ]);
  reserved.status.phase = 'Bound';
  expect(steps([named(completed)], [reserved])).toMatchObject([
    { do: 'patch-pvc', patch: { status: { phase: 'Bound', capacity: { storage: '2Gi' } } } },
  ]);
  expect(steps([bound], [reserved])).toEqual([]);
  expect(steps([bound])).toMatchObject([{ do: 'patch-pvc', patch: { status: { phase: 'Lost' } } }]);
});
