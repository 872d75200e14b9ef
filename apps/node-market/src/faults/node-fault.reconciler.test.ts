import { Clock } from '@ebbtide/clock';
import { KubeError } from '@ebbtide/controller-kit';
import { WAITS_FOR_RULES } from '@ebbtide/network-policy';
import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { NodeFaultReconciler } from './node-fault.reconciler';

const START = Date.parse('2030-01-01T00:00:00Z');
const MINUTE_MS = 60_000;
const stamp = (minutes = 0) => new Date(Date.now() + minutes * MINUTE_MS).toISOString();
const started = () => ({
  phase: 'Running',
  conditions: [{ type: 'PodReadyToStartContainers', status: 'True', lastTransitionTime: stamp() }],
});
const claimOf = (sequence: number, createdAgo: number, faultAgo?: number): any => ({
  metadata: { name: `node${sequence}`, uid: `uid${sequence}`, creationTimestamp: stamp(-createdAgo) },
  spec: { sequence, cluster: { id: 'c' } },
  status: { phase: 'Running', fault: faultAgo && { since: stamp(-faultAgo) } },
});

beforeEach(() => void jest.useFakeTimers({ now: START }));
afterEach(() => void jest.useRealTimers());

/** A Ready node whose kubelet does only what the test says. */
async function setUp(pods: any[], earlier: any[] = []) {
  const claim = claimOf(9, 1);
  const conditions = [{ type: 'Ready', status: 'True' }];
  const world = {
    pods,
    claim,
    conditions,
    probes: 0,
    refusesProbes: false,
    connectedSince: 0,
    told: [] as string[],
    events: [] as object[],
  };
  const api = {
    get: async () => undefined,
    list: async (_: unknown, { fieldSelector }: any) => ({
      items: fieldSelector.includes('Pending')
        ? [...pods]
        : fieldSelector.includes('involvedObject')
          ? world.events
          : world.pods,
      resourceVersion: '1',
    }),
    watch: async function* () {
      yield await new Promise(() => undefined);
    },
    call: async () => undefined,
    create: async (_: unknown, probe: any) => {
      if (world.refusesProbes) throw new KubeError('POST', { code: 403 });
      world.probes++;
      const metadata = { ...probe.metadata, creationTimestamp: stamp() };
      world.pods = [...world.pods, { ...probe, metadata, status: { phase: 'Pending' } }];
    },
    delete: async (_: unknown, { name }: any) =>
      (world.pods = world.pods.filter(({ metadata }) => metadata.name !== name)),
  };
  const nodes = { onChange: () => undefined, get: () => ({ status: { conditions } }) };
  const tenant = { api, cluster: {}, closed: new Promise(() => undefined), watch: () => nodes };
  let reconcile: (uid: string) => Promise<unknown>;
  const parts: any[] = [
    {
      controller: (spec: any) => {
        reconcile = spec.reconcile;
        for (const source of spec.watches) source(() => undefined);
      },
      nodeClaims: { onChange: () => undefined, get: () => claim },
      nodeClaim: () => claim,
      nodeClaimsOf: () => [...earlier, claim],
    },
    { get: () => tenant, inEach: (sourcesOf: any) => () => sourcesOf(tenant) },
    { verify: async () => ({ node: { state: 'ready' }, connectedSince: world.connectedSince }) },
    { update: async (_: unknown, decide: any) => (claim.status = decide(claim)) },
    { record: (_: unknown, { message }: any) => world.told.push(message) },
    console,
    new Clock(),
  ];
  new NodeFaultReconciler(...(parts as ConstructorParameters<typeof NodeFaultReconciler>));
  const after = async (minutes: number) => {
    for (let left = minutes; left >= 0; left--) {
      await jest.advanceTimersByTimeAsync(left === minutes ? 0 : MINUTE_MS);
      await reconcile('uid9');
    }
    return claim.status.fault?.reason;
  };
  return Object.assign(world, { after });
}
const stuck = () => ({
  metadata: { name: 'stuck', uid: 'stuck', resourceVersion: '1' },
  spec: { nodeName: 'node9' },
  status: { phase: 'Pending' },
});

it('finds a node at fault when a probe gets no sandbox either, and removes the probe', async () => {
  const world = await setUp([stuck()]);
  expect([await world.after(1), world.probes]).toEqual([undefined, 1]);
  expect(await world.after(1)).toBe(
    "The node can't start pods. It created no sandbox for the probe pod kube-system/ebbtide-probe-node9 within 60s.",
  );
  expect(world.pods).toHaveLength(1);
});

it("blames no node for a pod's own fault, and probes only once for that pod", async () => {
  const world = await setUp([stuck()]);
  await world.after(1);
  world.pods[1].status = started();
  expect([await world.after(30), world.probes, world.pods.length]).toEqual([undefined, 1, 1]);
});

it('blames no node that waits for its NetworkPolicy rules', async () => {
  const world = await setUp([stuck()]);
  world.events.push({ message: `Failed to create pod sandbox: ${WAITS_FOR_RULES}.` });
  expect([await world.after(30), world.probes > 1]).toEqual([undefined, true]);
});

it('blames no node whose cluster refuses the probe', async () => {
  const world = await setUp([stuck()]);
  world.refusesProbes = true;
  expect(await world.after(30)).toBeUndefined();
});

it.each<[string, (world: Awaited<ReturnType<typeof setUp>>) => unknown]>([
  ['the node started another pod', ({ pods }) => pods.push({ metadata: {}, status: started() })],
  ['our own path was down', (world) => (world.connectedSince = Date.now() + 1)],
])('probes again if meanwhile %s', async (_, change) => {
  const world = await setUp([stuck()]);
  await world.after(1);
  change(world);
  expect(await world.after(1)).toBeUndefined();
  expect([await world.after(2), world.probes]).toEqual([expect.stringContaining('no sandbox'), 2]);
});

it('finds a node at fault whose disk stays under pressure, and not one that recovers', async () => {
  const world = await setUp([]);
  const pressure = { type: 'DiskPressure', status: 'True' };
  world.conditions.push(pressure);
  expect(await world.after(6)).toBeUndefined();
  pressure.status = 'False';
  await world.after(0);
  pressure.status = 'True';
  expect(await world.after(6)).toBeUndefined();
  expect(await world.after(1)).toBe(
    "The node can't start pods. It has had the condition DiskPressure for 7m.",
  );
});

it('replaces no fourth node in a row, and says so once', async () => {
  const world = await setUp([stuck()], [claimOf(1, 40, 30), claimOf(2, 30, 20), claimOf(3, 20, 10)]);
  expect(await world.after(30)).toBeUndefined();
  expect(world.told).toEqual([
    "The node can't start pods. It created no sandbox for the probe pod kube-system/ebbtide-probe-node9 within 60s. It is not replaced: 3 nodes in a row before it could not either, so the cause is probably one of the cluster's workloads.",
  ]);
});

it.each([
  ['failed side by side', () => [claimOf(1, 40, 30), claimOf(2, 40, 20), claimOf(3, 40, 10)]],
  [
    'were followed by a healthy node',
    () => [
      ...[claimOf(1, 40, 30), claimOf(2, 30, 20), claimOf(3, 20, 10)],
      { ...claimOf(4, 9), status: { steps: [{ step: 'ready', at: stamp(-8) }] } },
    ],
  ],
  ['began over a day ago', () => [claimOf(1, 1_500, 1_450), claimOf(2, 30, 20), claimOf(3, 20, 10)]],
])('does replace it if the three before it %s', async (_, earlier) => {
  const world = await setUp([stuck()], earlier());
  expect(await world.after(2)).toContain('no sandbox');
});
