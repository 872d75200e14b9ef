import { LABELS, type Shape } from '@ebbtide/sdk';
import type { PodSpec } from 'kubernetes-types/core/v1';

export const ZONES = ['zone-a', 'zone-b', 'zone-c'];
export const SORTS = ['plain', 'zone spread', 'host spread', 'zone affinity', 'host anti-affinity'] as const;
const GROUPS = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
const HOSTNAME = 'kubernetes.io/hostname';

/** A pod in the few numbers that the baselines need: thousandths of a core, and MiB. */
export interface Want {
  name: string;
  sort: (typeof SORTS)[number];
  group: string;
  cpu: number;
  memory: number;
}

export type Random = () => number;

export function seeded(seed: number): Random {
  return () => (seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

function pick<T>(random: Random, all: readonly T[]): T {
  return all[Math.floor(random() * all.length)] as T;
}

/** Like a cloud's list: 1 to 96 CPUs with 1 to 8 GiB each, in three zones, at prices that scatter by 30%. */
export function makeShapes(random: Random): Shape[] {
  return Array.from({ length: 400 }, (_, index) => {
    const [cpu, ratio] = [pick(random, [1, 2, 4, 8, 16, 32, 48, 64, 96]), pick(random, [1, 2, 4, 8])];
    const pricePerHour = Math.round(cpu * (30 + 4 * ratio) * (1 + 0.3 * random())) / 10;
    return {
      name: `shape-${index}`,
      cpu,
      memory: `${cpu * ratio}Gi`,
      pods: 110,
      pricePerHour,
      labels: { [LABELS.zone]: ZONES[index % 3] ?? '' },
    };
  });
}

export function makeWants(random: Random, count: number, sorts: readonly Want['sort'][]): Want[] {
  return Array.from({ length: count }, (_, index) => ({
    name: `pod-${index}`,
    sort: sorts[index % sorts.length] ?? 'plain',
    group: pick(random, GROUPS),
    cpu: pick(random, [100, 250, 500, 1_000, 1_500]),
    memory: pick(random, [100, 256, 512, 1_024, 2_048, 4_096]),
  }));
}

/** A PodList with all that an API server adds to a waiting pod of a ReplicaSet. */
export function asJson(wants: readonly Want[]): string {
  return JSON.stringify({ kind: 'PodList', apiVersion: 'v1', items: wants.map(podOf) });
}

function rulesOf({ sort }: Want, matchLabels: Record<string, string>): Partial<PodSpec> {
  const labelSelector = { matchLabels };
  const spread = { maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', labelSelector } as const;
  const term = (topologyKey: string): object => ({
    requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector, topologyKey }],
  });
  return {
    plain: {},
    'zone spread': {
      topologySpreadConstraints: [{ ...spread, topologyKey: LABELS.zone, minDomains: ZONES.length }],
    },
    'host spread': { topologySpreadConstraints: [{ ...spread, topologyKey: HOSTNAME }] },
    'zone affinity': { affinity: { podAffinity: term(LABELS.zone) } },
    'host anti-affinity': { affinity: { podAntiAffinity: term(HOSTNAME) } },
  }[sort];
}

/** The pods that keep apart are all one group, so each needs a node of its own. */
export function appOf({ sort, group }: Want): string {
  return `${sort.replace(' ', '-')}${sort === 'host anti-affinity' ? '' : `-${group}`}`;
}

function podOf(want: Want, index: number): object {
  const labels = { app: appOf(want) };
  const uid = (number: number): string => `5b1f0c52-7d0e-4a6b-9c3d-${String(number).padStart(12, '0')}`;
  const owner = {
    apiVersion: 'apps/v1',
    kind: 'ReplicaSet',
    name: labels.app,
    uid: uid(
      ((SORTS.indexOf(want.sort) * 10 + GROUPS.indexOf(want.group)) * 1e4 + want.cpu) * 1e4 + want.memory,
    ),
    controller: true,
    blockOwnerDeletion: true,
  };
  const time = '2026-01-01T00:00:00Z';
  const volume = `kube-api-access-${index}`;
  const container = {
    name: 'app',
    image: 'registry.example/app:1',
    resources: {
      requests: {
        cpu: want.cpu === 1_000 ? '1' : `${want.cpu}m`,
        memory: want.memory % 1_024 ? `${want.memory}Mi` : `${want.memory / 1_024}Gi`,
      },
    },
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
    imagePullPolicy: 'IfNotPresent',
  };
  const written = {
    ...rulesOf(want, labels),
    restartPolicy: 'Always',
    terminationGracePeriodSeconds: 30,
    dnsPolicy: 'ClusterFirst',
    securityContext: {},
    schedulerName: 'default-scheduler',
    enableServiceLinks: true,
  };
  const metadata = { generateName: `${labels.app}-`, labels };
  const condition = {
    type: 'PodScheduled',
    status: 'False',
    lastProbeTime: null,
    lastTransitionTime: time,
    reason: 'Unschedulable',
    message: 'no nodes available to schedule pods',
  };
  const manager = (name: string, fieldsV1: object): object => ({
    manager: name,
    operation: 'Update',
    apiVersion: 'v1',
    time,
    fieldsType: 'FieldsV1',
    fieldsV1,
  });
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3_607, path: 'token' } },
    { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
    {
      downwardAPI: {
        items: [{ path: 'namespace', fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.namespace' } }],
      },
    },
  ];
  return {
    metadata: {
      name: want.name,
      namespace: 'default',
      uid: uid(index),
      resourceVersion: String(1_000 + index),
      generation: 1,
      creationTimestamp: time,
      ...metadata,
      ownerReferences: [owner],
      managedFields: [
        manager('kube-controller-manager', {
          'f:metadata': {
            ...fieldsOf(metadata),
            'f:ownerReferences': { '.': {}, [`k:{"uid":"${owner.uid}"}`]: {} },
          },
          'f:spec': {
            ...fieldsOf(written),
            'f:containers': { 'k:{"name":"app"}': { '.': {}, ...fieldsOf(container) } },
          },
        }),
        manager('kube-scheduler', {
          'f:status': {
            'f:conditions': { '.': {}, 'k:{"type":"PodScheduled"}': { '.': {}, ...fieldsOf(condition) } },
          },
        }),
      ],
    },
    spec: {
      volumes: [{ name: volume, projected: { sources, defaultMode: 420 } }],
      containers: [
        {
          ...container,
          volumeMounts: [
            { name: volume, readOnly: true, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' },
          ],
        },
      ],
      ...written,
      serviceAccountName: 'default',
      serviceAccount: 'default',
      tolerations: ['not-ready', 'unreachable'].map((key) => ({
        key: `node.kubernetes.io/${key}`,
        operator: 'Exists',
        effect: 'NoExecute',
        tolerationSeconds: 300,
      })),
      priority: 0,
      preemptionPolicy: 'PreemptLowerPriority',
    },
    status: { phase: 'Pending', conditions: [condition], qosClass: 'Burstable' },
  };
}

function fieldsOf(object: object): object {
  const isMap = (value: unknown): value is object =>
    typeof value === 'object' && value !== null && !Array.isArray(value);
  return Object.fromEntries(
    Object.entries(object).map(([key, value]) => [`f:${key}`, isMap(value) ? fieldsOf(value) : {}]),
  );
}
