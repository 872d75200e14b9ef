import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import { plan, type Plan } from '@ebbtide/planner';
import { LABELS } from '@ebbtide/sdk';
import { Oracle, STEERED } from './oracle';
import { OracleCluster } from './oracle-cluster';
import { CORNERS } from './oracle-corners';
import { OracleScaler } from './oracle-scaler';
import { HOST, scenarioOf, type Scenario } from './oracle-scenario';

// `ORACLE_SEEDS=1-500` runs a longer campaign.
const [first, last = first] = (process.env.ORACLE_SEEDS ?? '').split('-').map(Number);
const SEEDS = first ? Array.from({ length: last - first + 1 }, (_, index) => first + index) : [1, 2, 3, 4, 5];

const oracle = new Oracle();
let cluster: OracleCluster;

beforeAll(async () => {
  cluster = new OracleCluster(await oracle.start());
  await cluster.open();
});
afterEach(() => cluster.removeNodes());
afterAll(async () => {
  cluster?.close();
  await oracle.stop();
});

const podOf = ({ pods }: Scenario, name: string) =>
  pods.find(({ metadata }) => `${metadata.namespace}/${metadata.name}` === name);

function steered({ metadata, spec }: any, node: string) {
  const preference = { matchExpressions: [{ key: HOST, operator: 'In', values: [node] }] };
  const nodeAffinity = {
    ...spec.affinity.nodeAffinity,
    preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }],
  };
  return {
    metadata,
    spec: { ...spec, schedulerName: STEERED, affinity: { ...spec.affinity, nodeAffinity } },
  };
}

/** Those of the pods that the scheduler binds after all, each tried alone. */
async function boundAmong(scenario: Scenario, unplaced: Plan['unplaced']): Promise<string[]> {
  const bound: string[] = [];
  for (const { pod, reason } of new Map(
    unplaced.map((each) => [podOf(scenario, each.pod).spec, each]),
  ).values()) {
    const judged = await cluster.offer(podOf(scenario, pod));
    if (!judged.spec.nodeName) continue;
    bound.push(`${pod} is bound to ${judged.spec.nodeName}, despite: ${reason}`);
    await cluster.remove([judged]);
  }
  return bound;
}

/** The same, beside an empty node of every shape in every zone. */
async function boundWithEveryShape(scenario: Scenario, unplaced: Plan['unplaced']): Promise<string[]> {
  if (unplaced.length === 0) return [];
  const extras = scenario.shapes.flatMap((shape) =>
    (shape.labels?.[LABELS.zone] || scenario.zones.length === 0 ? [undefined] : scenario.zones).map(
      (zone) => ({
        name: `extra-${shape.name}-${zone ?? 'own'}`,
        shape,
        zone,
      }),
    ),
  );
  await cluster.addNodes(extras, scenario);
  const bound = await boundAmong(scenario, unplaced);
  await cluster.removeNodes(extras.map(({ name }) => name));
  return bound;
}

const SCENARIOS = [
  ...SEEDS.map((seed) => [`seed ${seed}`, scenarioOf(seed)] as const),
  ...Object.entries(CORNERS),
];

describe.each(SCENARIOS)('the real scheduler, with the workloads of %s', (_, scenario) => {
  it('binds each pod where it was planned, and none that was left out', async () => {
    const { rent, order, unplaced } = plan({ ...scenario, nodes: [] }, 0);
    expect(new Set([...order, ...unplaced.map(({ pod }) => pod)]).size).toBe(scenario.pods.length);
    const nodes = rent.map(({ shape, zone, pods }, index) => ({
      name: `node-${index}`,
      shape: scenario.shapes.find(({ name }) => name === shape)!,
      zone,
      pods,
    }));
    await cluster.addNodes(nodes, scenario);
    for (const pod of order) {
      const node = nodes.find(({ pods }) => pods.includes(pod))!.name;
      const { spec, status } = await cluster.offer(steered(podOf(scenario, pod), node));
      expect({ pod, node: spec.nodeName ?? status.conditions[0].message }).toEqual({ pod, node });
    }
    expect(await boundAmong(scenario, unplaced)).toEqual([]);

    const unsuited = unplaced.filter(({ reason }) => /^(No shape|On every node)/.test(reason));
    if (unsuited.length > 0) await cluster.removeNodes();
    expect(await boundWithEveryShape(scenario, unsuited)).toEqual([]);
  });

  it('left to itself, comes to rest with every pod bound that can be, also after a scale-down', async () => {
    const scaler = new OracleScaler(cluster, scenario);
    const settles = async () => {
      const { unplaced, limited } = await scaler.comeToRest();
      const explained = new Set(unplaced.map(({ pod }) => podOf(scenario, pod)));
      const mayRent = !limited && scaler.nodes.length < scenario.maxNodes;
      const faults = [
        ...scaler.waiting
          .filter((pod) => !explained.has(pod))
          .map((pod) => `${pod.metadata.name} has no reason`),
        ...(await boundWithEveryShape(scenario, mayRent ? unplaced : [])),
      ];
      expect(faults.length > 0 ? [...faults, ...scaler.log] : []).toEqual([]);
    };
    await settles();
    await scaler.dropEveryOtherPod();
    await settles();
  });
});
