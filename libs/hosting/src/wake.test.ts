import { KubeError } from '@ebbtide/controller-kit';
import { MAX_WAKES_KEPT, wasUsedInSleep } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { keepAwake, type WakeCause } from './wake';

const NOW = Date.parse('2030-01-02T12:00:00Z');
const at = (seconds: number) => new Date(NOW + seconds * 1_000).toISOString();
const hibernation = { since: at(-60), nodes: [], after: 1 };
const REQUEST: WakeCause = { cause: 'Ingress', detail: 'A request.' };

/** A stored Cluster. `wake` acts on the version that was stored at first, as a replica with a stale cache would. */
function setUp(status: object = {}, spec: object = {}) {
  const first: any = { metadata: { resourceVersion: '1' }, spec: { running: true, ...spec }, status };
  const world = {
    stored: first,
    change(change: { spec?: object; status?: object }) {
      const { metadata, spec, status } = world.stored;
      return (world.stored = {
        metadata: { resourceVersion: `${metadata.resourceVersion}+` },
        spec: { ...spec, ...change.spec },
        status: { ...status, ...change.status },
      });
    },
    wake: (cause = REQUEST) => keepAwake(hosting, first, NOW + 5_000, cause),
  };
  const patch = async (_: unknown, __: unknown, { metadata: { resourceVersion }, status }: any) => {
    if (resourceVersion && resourceVersion !== world.stored.metadata.resourceVersion)
      throw new KubeError('PATCH', { code: 409, reason: 'Conflict' });
    return world.change({ status });
  };
  const hosting: any = {
    clock: { now: () => NOW },
    clusters: { observe() {} },
    readCluster: async () => world.stored,
    api: { patch },
  };
  return world;
}

it('only moves the use of an awake cluster forward', async () => {
  expect((await setUp().wake()).status).toEqual({ usedUntil: at(5) });
  expect((await setUp({ usedUntil: at(9) }).wake()).status).toEqual({ usedUntil: at(9) });
});

it('wakes a control plane that was put to sleep by a clock that is ahead', async () => {
  expect(wasUsedInSleep(await setUp({ reason: 'asleep', asleepSince: at(600) }).wake())).toBe(true);
});

it('records and counts one wake, however many replicas ask at once', async () => {
  const world = setUp({ hibernation });
  await Promise.all([world.wake(), world.wake(), world.wake()]);
  expect(world.stored.status).toEqual({
    usedUntil: at(5),
    hibernation: { ...hibernation, wokenAt: at(0) },
    wakes: [{ at: at(0), ...REQUEST }],
    trafficWakes: { day: '2030-01-02', count: 1 },
  });
});

it.each([
  ['began to hibernate', {}],
  ['changed', { hibernation }],
])('wakes a cluster that %s after it was read', async (_, status) => {
  const world = setUp(status);
  world.change({ status: { hibernation } });
  expect((await world.wake()).status.hibernation?.wokenAt).toBe(at(0));
});

it.each([{ running: false }, { suspended: true }])(
  'does not wake a cluster that got %j after it was read',
  async (spec) => {
    const world = setUp({ hibernation });
    world.change({ spec });
    await world.wake();
    expect(world.stored.status).toEqual({ hibernation });
  },
);

it.each([
  ['Ingress', '2030-01-02', undefined, 2],
  ['LoadBalancer', '2030-01-02', undefined, 2],
  ['KubernetesAPI', '2030-01-02', at(0), 2],
  ['CronJob', '2030-01-02', at(0), 2],
  ['Ingress', '2030-01-01', at(0), 1],
] as const)(
  'applies to %s a cap that was reached on %s only if it is traffic of that day',
  async (cause, day, wokenAt, count) => {
    const { status } = await setUp(
      { hibernation, trafficWakes: { day, count: 2 } },
      { maxWakesPerDay: 2 },
    ).wake({ cause });
    expect([status.hibernation?.wokenAt, status.trafficWakes?.count]).toEqual([wokenAt, count]);
  },
);

it('keeps the newest wakes', async () => {
  const wakes = Array.from({ length: MAX_WAKES_KEPT }, (_, index) => ({
    at: at(-1 - index),
    cause: 'Owner',
  }));
  expect((await setUp({ hibernation, wakes }).wake()).status.wakes).toEqual([
    { at: at(0), ...REQUEST },
    ...wakes.slice(0, -1),
  ]);
});
