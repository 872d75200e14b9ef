import { COMMON_LABELS, LABELS, type Shape } from '@ebbtide/sdk';

export const HOST = 'kubernetes.io/hostname';
export const NAMESPACES = ['shop', 'lab'].map((name) => ({ metadata: { name, labels: { team: name } } }));

const ZONE = LABELS.zone;
const ZONES = ['a', 'b', 'c'];
export const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

export type Scenario = ReturnType<typeof scenarioOf>;

/** Shapes, DaemonSets and workloads. The same seed gives the same ones. */
export function scenarioOf(seed: number) {
  const dice = new Dice(seed);
  const zoning = dice.pick(['by shape', 'by shape', 'anywhere']);
  const shapes = dice.times(2, 5, (index): Shape => {
    const cpu = dice.pick([1, 2, 2, 4, 8]);
    return {
      name: `shape-${index}`,
      cpu,
      memory: `${cpu * dice.pick([1, 2, 4])}Gi`,
      pods: dice.pick([4, 8, 110]),
      pricePerHour: (cpu * dice.between(8, 14) + 2) / 1_000,
      reserved: dice.maybe(0.3, () => ({ cpu: '100m', memory: '256Mi' })),
      resources: dice.maybe(0.15, () => ({ 'example.com/gpu': '2' })),
      labels: {
        generation: String(dice.between(1, 4)),
        ...dice.maybe(0.6, () => ({ disk: dice.pick(['ssd', 'hdd']) })),
        ...(zoning === 'by shape' && dice.maybe(0.9, () => ({ [ZONE]: dice.pick(ZONES) }))),
      },
      taints: dice.maybe(0.25, () => [
        { key: 'team', value: dice.pick(['x', 'y']), effect: dice.pick(EFFECTS) },
      ]),
    };
  });
  const daemons = dice.times(0, 2, (index) => ({
    metadata: metadataOf('DaemonSet', `agent-${index}`, 'shop', { role: 'agent' }),
    spec: {
      containers: [containerOf('c', dice.pick([50, 200]), 64, index === 0 && dice.chance(0.2) ? 80 : 0)],
      nodeSelector: dice.maybe(0.3, () => ({ disk: 'ssd' })),
      tolerations: dice.maybe(0.6, () => [{ operator: 'Exists' }]),
    },
  }));
  const pods = dice.times(2, 5, (index) => workloadOf(dice, index)).flat();
  return {
    shapes,
    daemons,
    pods: dice.chance(0.5) ? dice.shuffled(pods) : pods,
    zones: zoning === 'anywhere' ? ZONES.slice(0, dice.between(2, 3)) : [],
    namespaces: NAMESPACES,
    commonLabels: COMMON_LABELS,
    maxNodes: dice.pick([2, 4, 30, 30, 30]),
    holdMs: 60_000,
  };
}

const EFFECTS = ['NoSchedule', 'NoExecute', 'PreferNoSchedule'] as const;

function workloadOf(dice: Dice, index: number): any[] {
  const app = `app-${index}`;
  const labels = { app, tier: dice.pick(['web', 'db']), version: dice.pick(['1', '2']) };
  const container = (name: string, port = 0) =>
    containerOf(name, dice.pick([100, 250, 500, 500, 900, 1_500]), dice.pick([64, 256, 700, 1_500]), port);
  const selecting = () =>
    dice.pick<object>([
      ...Array(5).fill({ labelSelector: { matchLabels: { app } } }),
      { labelSelector: { matchLabels: { app: `app-${dice.between(0, 2)}` } } },
      { labelSelector: { matchLabels: { tier: dice.pick(['web', 'db']) } } },
      { labelSelector: { matchExpressions: [{ key: 'app', operator: 'In', values: [app, 'app-0'] }] } },
      {
        labelSelector: { matchExpressions: [{ key: 'app', operator: 'Exists' }] },
        matchLabelKeys: ['version'],
      },
    ]);
  const terms = () => ({
    [REQUIRED]: dice.times(1, dice.pick([1, 1, 2]), () => ({
      topologyKey: dice.pick([HOST, HOST, ZONE]),
      ...selecting(),
      ...dice.maybe(0.25, () =>
        dice.pick<object>([
          { namespaces: ['shop', 'lab'] },
          { namespaceSelector: {} },
          { namespaceSelector: { matchLabels: { team: 'lab' } } },
        ]),
      ),
    })),
  });
  const requirement = () =>
    dice.pick<object>([
      {
        key: ZONE,
        operator: dice.pick(['In', 'NotIn']),
        values: dice.shuffled(ZONES).slice(dice.between(1, 2)),
      },
      { key: 'disk', operator: dice.pick(['Exists', 'DoesNotExist']) },
      { key: 'generation', operator: dice.pick(['Gt', 'Lt']), values: [dice.pick(['2', '3'])] },
      { key: LABELS.instanceType, operator: 'NotIn', values: ['shape-0'] },
    ]);
  const main = container('main', dice.chance(0.15) ? dice.pick([80, 443]) : 0);
  if (dice.chance(0.05)) main.resources.limits = { 'example.com/gpu': '1' };
  const spec = {
    containers: [main],
    initContainers: dice.maybe(0.25, () =>
      dice.times(1, 2, (at) => ({
        ...container(`init-${at}`),
        restartPolicy: dice.maybe(0.5, () => 'Always'),
      })),
    ),
    nodeSelector: dice.maybe(0.12, () => dice.pick<object>([{ disk: 'ssd' }, { [ZONE]: dice.pick(ZONES) }])),
    tolerations: dice.maybe(0.4, () => [
      dice.pick<object>([
        { operator: 'Exists' },
        { key: 'team', value: 'x' },
        { key: 'team', operator: 'Exists', effect: 'NoSchedule' },
      ]),
    ]),
    affinity: {
      nodeAffinity: dice.maybe(0.3, () =>
        dice.chance(0.7)
          ? {
              [REQUIRED]: {
                nodeSelectorTerms: dice.times(1, 2, () => ({ matchExpressions: [requirement()] })),
              },
            }
          : {
              preferredDuringSchedulingIgnoredDuringExecution: [
                { weight: 10, preference: { matchExpressions: [requirement()] } },
              ],
            },
      ),
      podAffinity: dice.maybe(0.15, terms),
      podAntiAffinity: dice.maybe(0.25, terms),
    },
    topologySpreadConstraints: dice.maybe(0.4, () =>
      dice.pick([[HOST], [ZONE], [ZONE], [ZONE, HOST]]).map((topologyKey) => ({
        topologyKey,
        maxSkew: dice.pick([1, 1, 2]),
        ...(dice.chance(0.05) ? { labelSelector: {} } : selecting()),
        ...(dice.chance(0.1)
          ? { whenUnsatisfiable: 'ScheduleAnyway' }
          : { whenUnsatisfiable: 'DoNotSchedule', minDomains: dice.maybe(0.3, () => dice.between(2, 3)) }),
        nodeAffinityPolicy: dice.maybe(0.2, () => 'Ignore'),
        nodeTaintsPolicy: dice.maybe(0.2, () => 'Honor'),
      })),
    ),
    schedulingGates: dice.maybe(0.04, () => [{ name: 'example.com/wait' }]),
  };
  const metadata = metadataOf('ReplicaSet', app, dice.pick(['shop', 'shop', 'shop', 'lab']), labels);
  return dice.times(1, 6, (replica) => ({ metadata: { ...metadata, name: `${app}-${replica}` }, spec }));
}

export function metadataOf(kind: string, name: string, namespace: string, labels: object): any {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind, name, uid: name, controller: true }];
  return { name, namespace, labels, ownerReferences };
}

export function containerOf(name: string, millis: number, mebibytes: number, hostPort: number): any {
  return {
    name,
    image: 'none',
    resources: { requests: { cpu: `${millis}m`, memory: `${mebibytes}Mi` } },
    ports: hostPort ? [{ containerPort: hostPort, hostPort }] : undefined,
  };
}

class Dice {
  constructor(private state: number) {}

  /** Mulberry32. */
  private next(): number {
    let bits = (this.state = (this.state + 0x6d2b79f5) | 0);
    bits = Math.imul(bits ^ (bits >>> 15), bits | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  }

  chance(odds: number): boolean {
    return this.next() < odds;
  }

  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<T>(options: readonly T[]): T {
    return options[this.between(0, options.length - 1)];
  }

  maybe<T>(odds: number, make: () => T): T | undefined {
    return this.chance(odds) ? make() : undefined;
  }

  times<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.between(least, most) }, (_, index) => make(index));
  }

  shuffled<T>(all: readonly T[]): T[] {
    const keyed = all.map((each) => ({ each, key: this.next() }));
    return keyed.sort((a, b) => a.key - b.key).map(({ each }) => each);
  }
}
