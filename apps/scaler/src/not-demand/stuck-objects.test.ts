import { describe, expect, it } from '@jest/globals';
import { blockedOf } from '../findings/blocked';
import { ATTEMPT_MS, temporaryDemand, withoutResolved } from './attempts';
import { findStuckObjects, type Extensions } from './stuck-objects';
import { NO_WARNINGS_READ, Warnings } from '../findings/warnings';

const service = { namespace: 'addon', name: 'adapter' };
const holds = (type: string, message = '') => ({ conditions: [{ type, status: 'True', message }] });
const api = (status = {}) => ({ metadata: { name: 'v1.example.com' }, spec: { service }, status });
const webhook = (more = {}) => ({
  name: 'policy.example.com',
  clientConfig: { service },
  rules: [{ apiGroups: [''], operations: ['CREATE'], resources: ['pods'] }],
  ...more,
});

function helper({ app = 'adapter', owner = 'first', nodeName = '' } = {}): any {
  const ownerReferences = [{ kind: 'ReplicaSet', uid: owner, controller: true }];
  return {
    metadata: { namespace: 'addon', name: 'h', labels: { app }, ownerReferences },
    spec: { nodeName },
  };
}

const extensions = (more: Partial<Extensions>): Extensions => ({
  apiServices: [],
  webhooks: [],
  selectorOf: () => ({ app: 'adapter' }),
  ...more,
});

function deleting(status: object, apiServices: Extensions['apiServices'] = [], helpers = [helper()]) {
  const namespaces = [
    { metadata: { name: 'preview', deletionTimestamp: 'x' }, status },
    { metadata: { name: 'kept' } },
  ];
  return findStuckObjects({ namespaces }, extensions({ apiServices }), helpers);
}

describe('a namespace that is being deleted', () => {
  const finalizers = (name: string) =>
    holds(
      'NamespaceFinalizersRemaining',
      `Some content in the namespace has finalizers remaining: kubernetes.io/pvc-protection in 2 resource instances, ${name} in 1 resource instances`,
    );

  it.each([
    ['APIService v1.example.com, which the pod addon/h serves', deleting({}, [api()])],
    [
      'APIService v1.example.com',
      deleting(holds('NamespaceDeletionDiscoveryFailure'), [api(holds('Available'))]),
    ],
    [
      'conversion webhook',
      deleting(holds('NamespaceDeletionContentFailure', 'conversion webhook for a failed')),
    ],
    ['the finalizer example.com/clean-up.', deleting(finalizers('example.com/clean-up'))],
  ])('needs the helpers for: %s', (reason, stuckObjects) => {
    expect(stuckObjects).toMatchObject([
      { object: 'Namespace preview', needsNode: true, reason: expect.stringContaining(reason) },
    ]);
  });

  it.each([
    ['the Service addon/adapter', deleting({}, [api()], [helper({ app: 'other' })])],
    ['etcd is slow', deleting(holds('NamespaceDeletionContentFailure', 'etcd is slow'))],
    ['example.com/clean-up', deleting(finalizers('example.com/clean-up'), [], [])],
  ])('is named, and needs no helper, for: %s', (reason, stuckObjects) => {
    expect(stuckObjects).toMatchObject([{ needsNode: false, reason: expect.stringContaining(reason) }]);
  });

  it('waits on nothing while the APIs answer, and its finalizers are built in', () => {
    expect(deleting(finalizers('batch.kubernetes.io/job-tracking'), [api(holds('Available'))])).toEqual([]);
  });
});

describe('a workload with no pod', () => {
  const workload = (kind: string, status: object): any => ({
    kind,
    metadata: { namespace: 'default', name: 'web', uid: 'web' },
    spec: {},
    status,
  });
  const stuckObjects = (own: any, hook = webhook()) =>
    findStuckObjects({ workloads: [own] }, extensions({ webhooks: [hook] }), [helper()]);
  const job = workload('Job', { startTime: 'x' });
  const overQuota = workload('ReplicaSet', holds('ReplicaFailure', 'exceeded quota'));

  it.each([
    job,
    workload('StatefulSet', { observedGeneration: 1, replicas: 0 }),
    workload('ReplicaSet', holds('ReplicaFailure', 'failed calling webhook "policy.example.com"')),
  ])('needs the helper behind a webhook for pods: $kind', (own) => {
    expect(stuckObjects(own)).toMatchObject([{ object: `${own.kind} default/web`, needsNode: true }]);
  });

  it('needs none if the webhook is not in its way', () => {
    expect([
      ...stuckObjects(job, webhook({ failurePolicy: 'Ignore' })),
      ...stuckObjects(job, webhook({ namespaceSelector: { matchLabels: { checked: 'yes' } } })),
      ...stuckObjects(
        job,
        webhook({ rules: [{ apiGroups: [''], operations: ['*'], resources: ['secrets'] }] }),
      ),
      ...stuckObjects(workload('Job', { startTime: 'x', failed: 1 })),
      ...stuckObjects(overQuota),
    ]).toEqual([]);
  });

  it('is named with its condition, or else its Event', () => {
    const refusal: any = {
      involvedObject: { uid: 'web' },
      reason: 'FailedCreate',
      message: 'exceeded quota',
    };
    const reasons = (own: any, warnings: Warnings) =>
      blockedOf({ pods: [], workloads: [own] }, [], { served: [] }, warnings).map(({ reason }) => reason);
    expect([...reasons(overQuota, NO_WARNINGS_READ), ...reasons(job, new Warnings([refusal], true))]).toEqual(
      Array(2).fill("It can't create its pods. exceeded quota"),
    );
  });
});

describe('the helpers', () => {
  const stuckObjects = deleting({}, [api()]);
  const HOUR = 3_600_000;
  const first = temporaryDemand(stuckObjects, [helper()], new Map(), 0);
  const bound = temporaryDemand(stuckObjects, [helper({ nodeName: 'n' })], first.attempts, HOUR);
  const end = HOUR + ATTEMPT_MS;

  it('are demand for however long their node takes, and then for a limited time', () => {
    expect(first).toMatchObject({ served: stuckObjects, requeueAt: Infinity });
    expect(bound).toMatchObject({ served: stuckObjects, requeueAt: end });
    expect(temporaryDemand(stuckObjects, [helper({ nodeName: 'n' })], bound.attempts, end).served).toEqual(
      [],
    );
  });

  it('get no further node when their pods are replaced, and are named', () => {
    const between = temporaryDemand([], [], bound.attempts, end);
    const demand = temporaryDemand(stuckObjects, [helper()], between.attempts, end + HOUR);
    expect(demand).toMatchObject({ served: [], requeueAt: Infinity });
    expect(blockedOf({ pods: [] }, stuckObjects, demand, NO_WARNINGS_READ)).toEqual([
      {
        object: 'Namespace preview',
        reason: expect.stringMatching(/v1.example.com.* addon\/h .*does not answer/),
        next: expect.stringMatching(/get no other .*kubectl delete apiservice v1.example.com/),
      },
    ]);
  });

  it('get another chance for a workload that they have served before', () => {
    const pods = [helper({ owner: stuckObjects[0]!.uid })];
    const servedAgain = (attempts: typeof bound.attempts) =>
      temporaryDemand(stuckObjects, [helper()], attempts, end).served;
    expect(servedAgain(withoutResolved(bound.attempts, [], pods))).toHaveLength(1);
    expect(servedAgain(withoutResolved(bound.attempts, stuckObjects, pods))).toEqual([]);
    expect(servedAgain(withoutResolved(bound.attempts, [], []))).toEqual([]);
  });

  it('get another chance after a rollout, and for another namespace', () => {
    expect(
      temporaryDemand(stuckObjects, [helper({ owner: 'second' })], bound.attempts, end).served,
    ).toHaveLength(1);
    expect(
      temporaryDemand([{ ...stuckObjects[0]!, uid: 'other' }], [helper()], bound.attempts, end).served,
    ).toHaveLength(1);
  });
});
