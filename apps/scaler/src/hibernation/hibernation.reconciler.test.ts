import { Clock } from '@ebbtide/clock';
import { expect, it } from '@jest/globals';
import { CachedPods } from '../cached-pods';
import { HibernationReconciler } from './hibernation.reconciler';

const HIBERNATING = { hibernation: { since: new Date(0).toISOString(), nodes: [], after: 1 } };

/** A cluster with one node. `done` lists the commands and the writes. */
function setUp(status: object = {}) {
  const metadata = { uid: 'u', resourceVersion: '7', generation: 1 };
  const cluster: any = { metadata, spec: { id: 'c', running: true, idleAfter: '1m' }, status: { ...status } };
  const world = {
    now: 0,
    pods: [] as object[],
    stored: cluster,
    done: [] as unknown[],
    reconcile: async (): Promise<unknown> => undefined,
  };
  const informer = { onChange() {}, observe() {} };
  const hosting: any = {
    controller: (spec: any) => (world.reconcile = () => spec.reconcile('c')),
    clusters: informer,
    nodeClaims: informer,
    cluster: () => cluster,
    readCluster: async () => world.stored,
    nodeClaimsOf: () => [
      { metadata: { name: 'n', uid: 'n' }, spec: { sequence: 1 }, status: { phase: 'Running' } },
    ],
    api: {
      get: async () => undefined,
      patch: async (_: unknown, __: unknown, patch: object) => world.done.push(patch),
    },
  };
  const tenant = {
    watch: (kind: unknown) => ({ current: true, list: () => (kind === CachedPods ? world.pods : []) }),
  };
  const tenants: any = { inEach: () => undefined, get: () => tenant, require: () => tenant };
  const bus: any = { send: async (subject: string) => world.done.push(subject) };
  const clock = Object.assign(new Clock(), { now: () => world.now });
  new HibernationReconciler(
    { shapes: [], scaleMaxNodes: 10 } as any,
    hosting,
    tenants,
    bus,
    { info() {} } as any,
    clock,
  );
  return world;
}

it('counts the idle time from the end of the last obstacle', async () => {
  const world = setUp();
  world.pods = [{ metadata: { name: 'bare' } }];
  expect(await world.reconcile()).toBeUndefined();
  Object.assign(world, { now: 500_000, pods: [] });
  expect([await world.reconcile(), world.done]).toEqual([{ at: 560_000 }, []]);
});

it('begins a hibernation only if no request was recorded since, and forgets why pods were pending', async () => {
  const world = setUp();
  await world.reconcile();
  world.now = 60_000;
  await world.reconcile();
  expect(world.done).toMatchObject([
    { metadata: { resourceVersion: '7' }, status: { hibernation: { wokenAt: null }, pendingWork: null } },
  ]);
});

it('lets the requests in flight finish before it releases a node', async () => {
  const world = setUp(HIBERNATING);
  await world.reconcile();
  expect(world.done).toEqual(['ebb.v1.gateway.drain-requests', 'ebb.v1.node-market.release']);
});

it('releases nothing if the cluster was woken in the meantime', async () => {
  const world = setUp(HIBERNATING);
  world.stored = { status: { hibernation: { ...HIBERNATING.hibernation, wokenAt: 'now' } } };
  await world.reconcile();
  expect(world.done).toEqual(['ebb.v1.gateway.drain-requests']);
});
