import { describe, expect, it } from '@jest/globals';
import { ANNOTATIONS, attachedElsewhereLabel, DURABLE } from '@ebbtide/sdk';
import { WANTED_PROVISIONER } from '../steps';
import { provisioningSteps, RECLAIM_FINALIZER } from './provisioning';
import { DurableStorage } from './storage';

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const HANDLE = 'pvc-uid';
const NOW = '2026-01-01T00:00:00Z';
const named = { namespace: 'a', name: 'data' };

/** A bound PVC of 1Gi, with its PersistentVolume and its Volume. */
function bound() {
  const storageClass: any = {
    metadata: { name: 'durable' },
    provisioner: DURABLE.driver,
    reclaimPolicy: 'Delete',
  };
  const pvc: any = {
    metadata: { ...named, uid: 'uid', annotations: { [WANTED_PROVISIONER]: DURABLE.driver } },
    spec: { storageClassName: 'durable', volumeName: HANDLE, resources: { requests: { storage: '1Gi' } } },
    status: { phase: 'Bound', capacity: { storage: '1Gi' } },
  };
  const pv: any = {
    metadata: { name: HANDLE, finalizers: ['other', RECLAIM_FINALIZER] },
    spec: {
      claimRef: { ...named, uid: 'uid' },
      capacity: { storage: '1Gi' },
      persistentVolumeReclaimPolicy: 'Delete',
      csi: { driver: DURABLE.driver, volumeHandle: HANDLE },
    },
    status: { phase: 'Bound' },
  };
  const volume: any = {
    metadata: {},
    spec: { handle: HANDLE, size: GIB, claim: named },
    status: { capacity: GIB, created: true },
  };
  const [pvcs, persistents, volumes] = [[pvc], [pv], [volume]];
  const steps = (): any[] =>
    provisioningSteps(new DurableStorage(pvcs, persistents, [storageClass], volumes));
  /** The Events of the next steps, whose annotations are then written. */
  const events = () =>
    steps().flatMap(({ patch, notice }) => {
      for (const [key, value] of Object.entries(patch.metadata.annotations))
        pvc.metadata.annotations[key] = value ?? undefined;
      return notice ? `${notice.reason}: ${notice.message}` : [];
    });
  const ask = (storage: string) => (pvc.spec.resources.requests.storage = storage);
  return { storageClass, pvc, pv, volume, pvcs, persistents, volumes, steps, events, ask };
}

type World = ReturnType<typeof bound>;

function pending() {
  const world = bound();
  world.persistents.length = world.volumes.length = 0;
  world.pvc.spec.volumeName = undefined;
  world.pvc.status = { phase: 'Pending' };
  world.volume.status = {};
  return world;
}

/** The PVC is gone, and its PersistentVolume is being deleted. */
function deleted() {
  const world = bound();
  world.pvcs.length = 0;
  world.pv.status.phase = 'Released';
  world.pv.metadata.deletionTimestamp = NOW;
  return world;
}

describe('a new PVC', () => {
  it.each([
    ['1Gi', GIB],
    ['1', DURABLE.minBytes],
    ['100M', 96 * MIB],
    ['1Ti', DURABLE.maxBytes],
  ])('of %s asks for a Volume of %d bytes', (storage, size) => {
    const { ask, steps } = pending();
    ask(storage);
    expect(steps()).toEqual([{ do: 'create-volume', spec: { handle: HANDLE, size, claim: named } }]);
  });

  it.each<[string, (world: World) => unknown]>([
    ['volumeMode Block', ({ pvc }) => (pvc.spec.volumeMode = 'Block')],
    ['requests 0,', ({ ask }) => ask('0')],
    ['requests 1025Gi', ({ ask }) => ask('1025Gi')],
    ['requests 1e102', ({ ask }) => ask('1e102')],
    ['a dataSource', ({ pvc }) => (pvc.spec.dataSource = {})],
    ['a dataSource', ({ pvc }) => (pvc.spec.dataSourceRef = {})],
    ['a selector', ({ pvc }) => (pvc.spec.selector = {})],
    ['parameter iops', ({ storageClass }) => (storageClass.parameters = { fsType: 'ext4', iops: 'ext4' })],
    ['parameter fsType', ({ storageClass }) => (storageClass.parameters = { fsType: 'xfs' })],
    ['Over quota', ({ volumes, volume }) => volumes.push({ ...volume, status: { refusal: 'Over quota.' } })],
  ])('is refused, once, with the cause: %s', (cause, change) => {
    const world = pending();
    change(world);
    expect(world.events()).toEqual([expect.stringMatching(`^ProvisioningFailed: .*${cause}`)]);
    expect(world.steps()).toEqual([]);
  });

  it.each<[string, (world: World) => unknown]>([
    ['the binder has not asked', ({ pvc }) => (pvc.metadata.annotations = {})],
    ['its class has another provisioner', ({ storageClass }) => (storageClass.provisioner = 'nfs')],
    ['it names a PersistentVolume', ({ pvc }) => (pvc.spec.volumeName = 'mine')],
    ['it is being deleted', ({ pvc }) => (pvc.metadata.deletionTimestamp = NOW)],
    ['its PersistentVolume is made', ({ persistents, pv }) => persistents.push(pv)],
  ])('gets no Volume if %s', (_, change) => {
    const world = pending();
    change(world);
    expect(world.steps()).toEqual([]);
  });

  it('gets its PersistentVolume only once the capacity is granted', () => {
    const { storageClass, volume, volumes, steps } = pending();
    Object.assign(storageClass, { reclaimPolicy: 'Retain', parameters: { fsType: 'ext4' } });
    volumes.push(volume);
    expect(steps()).toEqual([]);
    volume.status.capacity = GIB;
    const matchExpressions = [
      { key: DURABLE.nodeLabel, operator: 'In', values: ['true'] },
      { key: attachedElsewhereLabel(HANDLE), operator: 'DoesNotExist' },
    ];
    const spec = {
      claimRef: { ...named, uid: 'uid' },
      capacity: { storage: '1024Mi' },
      persistentVolumeReclaimPolicy: 'Retain',
      csi: { driver: DURABLE.driver, volumeHandle: HANDLE },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    };
    expect(steps()).toMatchObject([
      { do: 'create-pv', pv: { metadata: { finalizers: [RECLAIM_FINALIZER] }, spec } },
    ]);
  });
});

describe('a bound PVC', () => {
  it('is enlarged in its Volume, then its PersistentVolume, and then its file system', () => {
    const { pvc, pv, volume, ask, steps } = bound();
    expect(steps()).toEqual([]);
    ask('2Gi');
    expect(steps()).toMatchObject([{ do: 'patch-volume', spec: { size: 2 * GIB } }]);
    volume.spec.size = 2 * GIB;
    expect(steps()).toEqual([]);
    volume.status.capacity = 2 * GIB;
    const storage = { storage: '2048Mi' };
    expect(steps()).toMatchObject([{ do: 'patch-pv', patch: { spec: { capacity: storage } } }]);
    pv.spec.capacity = storage;
    const [{ patch }] = steps();
    expect(patch.status).toMatchObject({
      allocatedResources: storage,
      allocatedResourceStatuses: { storage: 'NodeResizePending' },
      conditions: [{ type: 'FileSystemResizePending' }],
    });
    Object.assign(pvc.status, patch.status);
    expect(steps()).toEqual([]);
  });

  it('gets one Event for a refused size, and may lower its request again, but never below its capacity', () => {
    const { pvc, volume, ask, steps, events } = bound();
    ask('2Gi');
    volume.spec.size = 2 * GIB;
    volume.status.refusal = 'Over quota.';
    expect([events(), steps()]).toEqual([['VolumeResizeFailed: Over quota.'], []]);
    ask('20Mi');
    expect(steps()).toMatchObject([{ do: 'patch-volume', spec: { size: GIB } }]);
    volume.spec.size = GIB;
    volume.status.refusal = undefined;
    expect([events(), pvc.metadata.annotations[ANNOTATIONS.refused]]).toEqual([[], undefined]);
  });

  it('keeps its size if it asks for an absurd one', () => {
    const { ask, events } = bound();
    ask('9Ei');
    expect(events()).toEqual([
      expect.stringMatching('^VolumeResizeFailed: The PersistentVolumeClaim requests 9Ei'),
    ]);
  });

  it("gets an Event each time that its volume's problem occurs", () => {
    const { volume, events } = bound();
    const full = { reason: 'DiskFull', message: 'No room.' };
    const told = [full, full, undefined, full].map(
      (problem) => ((volume.status.problem = problem), events()),
    );
    expect(told).toEqual([['VolumeDiskFull: No room.'], [], [], ['VolumeDiskFull: No room.']]);
  });

  it("with another cluster's handle gets an Event, and touches no Volume", () => {
    const { pv, ask, steps, events } = bound();
    pv.spec.csi.volumeHandle = 'pvc-foreign';
    ask('2Gi');
    expect([events(), steps()]).toEqual([[expect.stringMatching('^VolumeNotFound')], []]);
  });

  it('does not resize a Volume that another PVC is bound to as well', () => {
    const { pv, persistents, ask, steps } = bound();
    persistents.push({ ...pv, metadata: { ...pv.metadata, name: 'twin' } });
    ask('2Gi');
    expect(steps()).toEqual([]);
  });
});

describe('data', () => {
  const letGo = { do: 'patch-pv', patch: { metadata: { finalizers: ['other'] } } };

  it('with the policy Delete is erased after the release and the detach, before the PersistentVolume goes', () => {
    const { pvcs, pv, volume, steps } = bound();
    volume.spec.attachment = { node: 'n' };
    pvcs.length = 0;
    expect(steps()).toEqual([]);
    pv.status.phase = 'Released';
    expect(steps()).toEqual([{ do: 'delete-pv', pv }]);
    pv.metadata.deletionTimestamp = NOW;
    expect(steps()).toEqual([]);
    volume.spec.attachment = undefined;
    expect(steps()).toEqual([{ do: 'erase-volume', volume }]);
    volume.metadata.deletionTimestamp = NOW;
    expect(steps()).toMatchObject([letGo]);
  });

  it('with the policy Retain outlasts its PVC and its PersistentVolume', () => {
    const { pv, persistents, steps } = deleted();
    pv.spec.persistentVolumeReclaimPolicy = 'Retain';
    expect(steps()).toMatchObject([letGo]);
    pv.metadata.deletionTimestamp = undefined;
    expect(steps()).toEqual([]);
    persistents.length = 0;
    expect(steps()).toEqual([]);
  });

  const twin = (phase: string, metadata = {}) => {
    const { pv } = bound();
    return {
      ...pv,
      metadata: { ...pv.metadata, name: 'twin', ...metadata },
      status: { phase },
    };
  };

  it.each<[string, (world: World) => unknown, object[]]>([
    ['is still Bound', ({ pv }) => (pv.status.phase = 'Bound'), []],
    ['still has its PVC', ({ pvcs, pvc }) => pvcs.push(pvc), []],
    ['shares its handle', ({ persistents }) => persistents.push(twin('Available')), [letGo]],
    [
      'shares its handle with one that is deleted but Bound',
      ({ persistents }) => persistents.push(twin('Bound', { deletionTimestamp: NOW })),
      [letGo],
    ],
    ["has another cluster's handle", ({ pv }) => (pv.spec.csi.volumeHandle = 'pvc-x'), [letGo]],
    ["is another driver's", ({ pv }) => (pv.spec.csi.driver = 'nfs'), []],
  ])('is not erased for a deleted PersistentVolume that %s', (_, change, expected) => {
    const world = deleted();
    change(world);
    expect(world.steps()).toMatchObject(expected);
  });

  it("is guarded by the finalizer in a tenant's own PersistentVolume too", () => {
    const { pv, steps } = bound();
    pv.metadata.finalizers = undefined;
    expect(steps()).toMatchObject([{ patch: { metadata: { finalizers: [RECLAIM_FINALIZER] } } }]);
  });
});

it.each<[string, (world: World) => unknown, string[]]>([
  ['was never used', () => undefined, ['erase-volume']],
  ['has held data', ({ volume }) => (volume.status.created = true), []],
  ['is attached', ({ volume }) => (volume.spec.attachment = {}), []],
  ['has a PersistentVolume', ({ persistents, pv }) => persistents.push(pv), []],
])('erases a Volume with no PVC only if it is empty and unneeded: one that %s', (_, change, expected) => {
  const world = pending();
  world.pvcs.length = 0;
  world.volumes.push(world.volume);
  change(world);
  expect(world.steps().map((step) => step.do)).toEqual(expected);
});
