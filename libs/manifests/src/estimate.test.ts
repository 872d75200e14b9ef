import { describe, expect, it } from '@jest/globals';
import type { Shape } from '@ebbtide/sdk';
import { estimate, type Terms } from './estimate';

const HOST = 'kubernetes.io/hostname';
const ZONE = 'topology.kubernetes.io/zone';
const small: Shape = { name: 'small', cpu: 2, memory: '4Gi', pods: 110, pricePerHour: 20 };
const medium: Shape = { name: 'medium', cpu: 4, memory: '8Gi', pods: 110, pricePerHour: 38 };
const special: Shape = {
  ...small,
  name: 'special',
  pricePerHour: 100,
  disk: '500Gi',
  labels: { tier: 'fast' },
  resources: { 'example.com/gpu': '1' },
};
const tainted: Shape = {
  ...small,
  name: 'tainted',
  pricePerHour: 5,
  taints: [{ key: 'spot', effect: 'NoSchedule' }],
};

const planOf = (objects: object[], terms: Partial<Terms> = {}) =>
  estimate([{ name: 'in', text: JSON.stringify(objects) }], {
    shapes: [small, medium, special, tainted],
    ...terms,
  });
const namesOf = (objects: object[]) =>
  planOf(objects)
    .nodes.flatMap(({ pods }) => pods)
    .sort();

const asks = (requests: object, more = {}) => ({ name: 'app', resources: { requests }, ...more });
const cpu = (amount: string | number, more = {}) => ({ containers: [asks({ cpu: amount })], ...more });
const bare = { containers: [{ name: 'app' }] };
const object = (kind: string, name: string, fields: object = {}, metadata = {}) => ({
  kind,
  metadata: { name, ...metadata },
  ...fields,
});
const pod = (spec: object, name = 'p', metadata = {}) => object('Pod', name, { spec }, metadata);
const template = (spec: object) => ({ metadata: { labels: { app: 'web' } }, spec });
const set = (kind: string, fields: object, spec: object = cpu('100m'), name = 'web', metadata = {}) =>
  object(kind, name, { spec: { ...fields, template: template(spec) } }, metadata);
const deployment = (replicas: number, spec?: object, name?: string) =>
  set('Deployment', { replicas }, spec, name);
const cronJob = (suspend: boolean) =>
  object('CronJob', 'web', {
    spec: { suspend, jobTemplate: { spec: { parallelism: 2, template: template(bare) } } },
  });
const range = (limit: object) =>
  object('LimitRange', 'bounds', { spec: { limits: [{ type: 'Container', ...limit }] } });
const quota = (spec: object) => object('ResourceQuota', 'share', { spec });
const term = (more = {}) => ({
  requiredDuringSchedulingIgnoredDuringExecution: [
    { topologyKey: HOST, labelSelector: { matchLabels: { app: 'web' } }, ...more },
  ],
});
const apart = (more = {}) => cpu('100m', { affinity: { podAntiAffinity: term(more) } });
const port = (protocol = 'TCP') => ({
  containers: [{ name: 'app', ports: [{ containerPort: 80, hostPort: 80, protocol }] }],
});
const mounts = { ...bare, volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
const fast = { matchExpressions: [{ key: 'tier', operator: 'In', values: ['fast'] }] };
const notDemand = { annotations: { 'ebbtide.dev/not-demand': true } };

describe('what is rented', () => {
  it.each<[string, object[], string[]]>([
    ['the largest init container', [pod(cpu(1, { initContainers: [asks({ cpu: 3 })] }))], ['medium']],
    [
      'a sidecar after an init container',
      [pod(cpu(1, { initContainers: [asks({ cpu: 2 }), asks({ cpu: 1 }, { restartPolicy: 'Always' })] }))],
      ['small'],
    ],
    ['pod-level resources', [pod(cpu(1, { resources: { requests: { cpu: 3 } } }))], ['medium']],
    [
      'a limit with no request',
      [pod({ containers: [{ resources: { limits: { memory: '5Gi' } } }] })],
      ['medium'],
    ],
    ['an exact fit', [deployment(20, cpu(0.1))], ['small']],
    ['one byte too many', [pod({ containers: [asks({ memory: 2 ** 32 + 1 })] })], ['medium']],
    ['a default request', [pod(bare), range({ defaultRequest: { cpu: 3 } })], ['medium']],
    [
      "another namespace's default",
      [pod(bare, 'p', { namespace: 'other' }), range({ default: { cpu: 3 } })],
      ['small'],
    ],
    [
      'overhead',
      [
        pod(cpu(2, { runtimeClassName: 'vm' })),
        object('RuntimeClass', 'vm', { overhead: { podFixed: { cpu: '1m' } } }),
      ],
      ['medium'],
    ],
    ['ephemeral storage', [pod({ containers: [asks({ 'ephemeral-storage': '300Gi' })] })], ['special']],
    [
      'an extended resource',
      [deployment(2, { containers: [{ resources: { limits: { 'example.com/gpu': 1 } } }] })],
      ['special', 'special'],
    ],
    ['a node selector', [pod(cpu(1, { nodeSelector: { tier: 'fast' } }))], ['special']],
    [
      'node affinity',
      [
        pod(
          cpu(1, {
            affinity: {
              nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [fast] } },
            },
          }),
        ),
      ],
      ['special'],
    ],
    [
      'a preference that costs',
      [
        pod(
          cpu(1, {
            affinity: {
              nodeAffinity: {
                preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference: fast }],
              },
            },
          }),
        ),
      ],
      ['small'],
    ],
    ['a toleration', [pod(cpu(1, { tolerations: [{ operator: 'Exists' }] }))], ['tainted']],
    ['anti-affinity', [deployment(2, apart())], ['small', 'small']],
    [
      'anti-affinity within a revision',
      ['a', 'b'].map((name) => deployment(2, apart({ matchLabelKeys: ['pod-template-hash'] }), name)),
      ['small', 'small'],
    ],
    ['affinity', [deployment(1, cpu(2)), pod(cpu(1, { affinity: { podAffinity: term() } }))], ['medium']],
    [
      'a spread over hosts',
      [
        deployment(
          2,
          cpu('100m', {
            topologySpreadConstraints: [
              {
                topologyKey: HOST,
                maxSkew: 1,
                minDomains: 2,
                whenUnsatisfiable: 'DoNotSchedule',
                labelSelector: { matchExpressions: [{ key: 'other', operator: 'DoesNotExist' }] },
              },
            ],
          }),
        ),
      ],
      ['small', 'small'],
    ],
    [
      'a spread over the one zone',
      [
        deployment(
          3,
          cpu('100m', { topologySpreadConstraints: [{ topologyKey: ZONE, maxSkew: 1, labelSelector: {} }] }),
        ),
      ],
      ['small'],
    ],
    ['one host port', [deployment(2, port())], ['small', 'small']],
    ['a host port in two protocols', [pod(port()), pod(port('UDP'), 'q')], ['small']],
    [
      'a pending PersistentVolumeClaim',
      [pod(mounts), object('PersistentVolumeClaim', 'data', { status: { phase: 'Pending' } })],
      ['small'],
    ],
    [
      "a volume's node affinity",
      [
        pod(mounts),
        object('PersistentVolumeClaim', 'data', { spec: { volumeName: 'v' } }),
        object('PersistentVolume', 'v', {
          spec: { nodeAffinity: { required: { nodeSelectorTerms: [fast] } } },
        }),
      ],
      ['special'],
    ],
    [
      'PersistentVolumeClaims from a template, in the default class',
      [
        set('StatefulSet', { volumeClaimTemplates: [{ metadata: { name: 'data' } }] }, mounts),
        object(
          'StorageClass',
          's',
          { allowedTopologies: [{ matchLabelExpressions: [{ key: 'tier', values: ['fast'] }] }] },
          { annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
        ),
      ],
      ['special'],
    ],
    ['a DaemonSet', [pod(cpu(2)), set('DaemonSet', {})], ['medium']],
    [
      'a DaemonSet for other shapes',
      [pod(cpu(2)), set('DaemonSet', {}, cpu(1, { nodeSelector: { tier: 'fast' } }))],
      ['small'],
    ],
    ['only a DaemonSet', [set('DaemonSet', {})], []],
  ])('%s', (_, objects, shapes) => {
    const plan = planOf(objects);
    expect(plan.unplaced).toEqual([]);
    expect(plan.nodes.map(({ shape }) => shape).sort()).toEqual(shapes);
    expect(planOf(objects.toReversed())).toEqual(plan);
  });

  it('keeps under a price', () => {
    const plan = planOf([deployment(3, apart())], { maxPricePerHour: 40 });
    expect(plan).toMatchObject({
      pricePerHour: 40,
      unplaced: [{ reason: expect.stringContaining('max-price') }],
    });
  });

  it.each<[object, object[]]>([
    [{ priorityClassName: 'system-node-critical' }, []],
    [{ priorityClassName: 'high' }, [object('PriorityClass', 'high', { value: 9 })]],
    [{}, [object('PriorityClass', 'usual', { value: 9, globalDefault: true })]],
  ])('gives the last node to the higher priority: %j', (spec, classes) => {
    const low = [
      object('PriorityClass', 'low', { value: 1 }),
      pod(cpu(4, { priorityClassName: 'low' }), 'a'),
    ];
    const { nodes } = planOf([...low, pod(cpu(3, spec), 'z'), ...classes], { maxNodes: 1 });
    expect(nodes).toEqual([{ shape: 'medium', pods: ['default/z'] }]);
  });
});

describe('a pod that is unplaced holds back no other', () => {
  const limited = (requests: object, limits: object) =>
    pod({ containers: [{ name: 'app', resources: { requests, limits } }] });
  it.each<[string, object[]]>([
    ['gate', [pod({ ...bare, schedulingGates: [{ name: 'wait' }] })]],
    ['PersistentVolumeClaim data does not exist', [pod(mounts)]],
    ['RuntimeClass vm does not exist', [pod({ ...bare, runtimeClassName: 'vm' })]],
    [
      'conflicts',
      [
        pod({ ...bare, runtimeClassName: 'vm', nodeSelector: { a: 1 } }),
        object('RuntimeClass', 'vm', { scheduling: { nodeSelector: { a: 2 } } }),
      ],
    ],
    ['PriorityClass high does not exist', [pod({ ...bare, priorityClassName: 'high' })]],
    ['minimum, 200m', [pod(cpu('199m')), range({ min: { cpu: '200m' } })]],
    ['maximum, 1', [limited({}, { cpu: 2 }), range({ max: { cpu: 1 } })]],
    [
      'of the pod a cpu limit',
      [
        deployment(1, { containers: Array(2).fill({ resources: { limits: { cpu: 1 } } }) }),
        range({ type: 'Pod', max: { cpu: 1.5 } }),
      ],
    ],
    [
      'ratio of at most 2',
      [limited({ cpu: '499m' }, { cpu: 1 }), range({ maxLimitRequestRatio: { cpu: 2 } })],
    ],
    ['above its limit of 1', [pod(cpu(2)), range({ default: { cpu: 1 } })]],
    ['exceed requests.cpu', [deployment(3), quota({ hard: { 'requests.cpu': '200m' } })]],
    ['to state limits.memory', [pod(cpu(1)), quota({ hard: { 'limits.memory': '1Gi' } })]],
    ['spec.containers must be a list', [pod({ containers: 'app' })]],
    ['must have a container', [pod({ containers: [] })]],
    ['spec is missing', [object('Deployment', 'web')]],
    ['spec.tolerations must be a list', [pod({ ...bare, tolerations: {} })]],
    ['spec.replicas must not be negative', [deployment(-1)]],
    ['metadata.name is missing', [pod(bare, '')]],
  ])('%s', (reason, objects) => {
    const { nodes, unplaced } = planOf([...objects, pod(bare, 'sound', { namespace: 'other' })]);
    expect(unplaced).toEqual([
      { pod: expect.stringMatching(/^default\//), reason: expect.stringContaining(reason) },
    ]);
    expect(nodes.flatMap(({ pods }) => pods)).toContain('other/sound');
  });

  it.each([
    [[set('Deployment', {}, bare, 'web', notDemand)]],
    [[deployment(1), object('Namespace', 'default', {}, notDemand)]],
  ])('rents nothing for what is not demand', (objects) => {
    expect(planOf(objects)).toMatchObject({ nodes: [], unplaced: [{ pod: 'default/web-0' }] });
  });
});

describe('how many pods there are', () => {
  const owned = (kind: string, name: string, more = {}) => ({
    ownerReferences: [{ kind, name, controller: true }],
    ...more,
  });
  const live = (name: string, metadata = {}, spec = {}, phase = 'Running') => ({
    ...pod({ ...bare, nodeName: 'old', ...spec }, name, metadata),
    status: { phase, nominatedNodeName: 'old' },
  });
  const replicaSet = set('ReplicaSet', { replicas: 2 }, bare, 'web-abc', owned('Deployment', 'web'));
  const replica = live(
    'web-abc-x',
    owned('ReplicaSet', 'web-abc', { labels: { 'pod-template-hash': 'abc' } }),
  );
  const run = set('Job', {}, bare, 'run', owned('CronJob', 'web'));
  const two = ['web-0', 'web-1'];

  it.each<[string, object[], string[]]>([
    ['no replicas field', [set('Deployment', {})], ['web-0']],
    ['none', [deployment(0)], []],
    ['a ReplicationController', [set('ReplicationController', { replicas: 2 })], two],
    ['a Job with few completions', [set('Job', { parallelism: 9, completions: 2 })], two],
    ['a suspended Job', [set('Job', { suspend: true })], []],
    [
      'a finished Job',
      [{ ...set('Job', {}), status: { conditions: [{ type: 'Complete', status: 'True' }] } }],
      [],
    ],
    ['a CronJob and its Job', [cronJob(false), run], two],
    ['a suspended CronJob and its Job', [cronJob(true), run], ['run-0']],
    ['a whole listing', [replica, deployment(2), replicaSet], two],
    ['a listing without ReplicaSets', [replica, deployment(2)], two],
    ['live pods alone', [replica, live('done', {}, {}, 'Succeeded')], ['web-abc-x']],
    [
      'a live pod without its classes and PersistentVolumeClaims',
      [live('db', {}, { ...mounts, priorityClassName: 'high', priority: 9, runtimeClassName: 'vm' })],
      ['db'],
    ],
    [
      "an operator's workload",
      [set('StatefulSet', { replicas: 2 }, bare, 'web', owned('Database', 'web'))],
      two,
    ],
    [
      'a workload that owns itself',
      [set('ReplicaSet', { replicas: 2 }, bare, 'web', owned('ReplicaSet', 'web'))],
      two,
    ],
    ['the same object twice', [deployment(5), deployment(2)], two],
    ['a test hook', [pod(bare, 'p', { annotations: { 'helm.sh/hook': 'pre-install, test' } })], []],
    [
      'a typed list',
      [{ apiVersion: 'v1', kind: 'PodList', items: [{ metadata: { name: 'p' }, spec: bare }] }],
      ['p'],
    ],
    [
      'a foreign kind of a known name',
      [{ ...deployment(2), apiVersion: 'example.com/v1' }, { kind: 'constructor' }],
      [],
    ],
  ])('%s', (_, objects, names) => {
    expect(namesOf(objects)).toEqual(names.map((name) => `default/${name}`));
  });

  it("counts a DaemonSet's live pods once on each node", () => {
    const pinned = {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['old'] }] }],
      },
    };
    const agents = ['a', 'b', 'c'].map((name) =>
      live(name, owned('DaemonSet', 'agent'), cpu(1, { affinity: { nodeAffinity: pinned } })),
    );
    expect(planOf([...agents, pod(cpu(2))]).nodes).toEqual([{ shape: 'medium', pods: ['default/p'] }]);
  });
});
