import { Clock } from '@ebbtide/clock';
import { plan } from '@ebbtide/planner';
import { ANNOTATIONS } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { offerHash, pendingWorkOf, PendingWorkReconciler } from './pending-work.reconciler';

const small = { name: 'small', cpu: 2, memory: '4Gi', pods: 10, pricePerHour: 20 };
const settings: any = { shapes: [small], scaleMaxNodes: 10 };

describe('the record of pending work', () => {
  function recordOf(cpu: string, length = 1, annotations = {}) {
    const pods = Array.from({ length }, (_, index) => ({
      metadata: { name: `p${index}`, annotations },
      spec: { containers: [{ name: 'c', resources: { requests: { cpu } } }] },
    }));
    const state = { pods, nodes: [], shapes: [small], commonLabels: {}, holdMs: 0, maxNodes: 10 };
    const temporary = { served: [], attempts: new Map(), requeueAt: Infinity };
    return pendingWorkOf({ state, plan: plan(state, 0), stuckObjects: [], temporary }, 'digest');
  }

  it('has the first of the pods that no node helps', () => {
    const recordPendingWork = recordOf('99', 1_000);
    expect(recordPendingWork).toMatchObject({ morePods: 980, offer: 'digest' });
    expect(recordPendingWork?.pods[0]).toMatchObject({ pod: 'default/p0', cause: 'NoNodeHelps' });
  });

  it('is absent while a node is being rented, and in an empty cluster', () => {
    expect([recordOf('1'), recordOf('1', 0)]).toEqual([undefined, undefined]);
  });

  it('asks for no wake if only helpers wait', () => {
    const recordPendingWork = recordOf('1', 1, { [ANNOTATIONS.notDemand]: 'true' });
    expect([recordPendingWork?.pods.length, recordPendingWork?.offer]).toEqual([1, undefined]);
  });
});

describe('a cluster that sleeps with waiting pods', () => {
  async function reconciled({ now = settings, scaling = {}, zones = undefined as string[] | undefined }) {
    const cluster: any = { metadata: {}, spec: { running: true } };
    const pendingWork = { pods: [], offer: offerHash(settings, cluster), zones };
    cluster.status = { phase: 'Unavailable', reason: 'asleep', pendingWork };
    cluster.spec.scaling = scaling;
    let [reconcile, woken] = [async (): Promise<unknown> => undefined, false];
    const hosting: any = {
      controller: (spec: any) => (reconcile = spec.reconcile),
      clusters: { onChange() {} },
      cluster: () => cluster,
      api: { patch: async () => (woken = true) },
    };
    const bus: any = { send: async () => ({ zones: ['a', 'b'] }) };
    new PendingWorkReconciler(now, hosting, bus, new Clock());
    const looksAgain = (await reconcile()) !== undefined;
    return { woken, looksAgain };
  }

  it.each([
    ['other shapes', { now: { ...settings, shapes: [{ ...small, cpu: 128 }] } }],
    ['another max-price', { scaling: { maxPricePerHour: 50 } }],
    ['a new zone', { zones: ['a'] }],
  ])('is woken by %s', async (_, change) => {
    expect(await reconciled(change)).toEqual({ woken: true, looksAgain: false });
  });

  it('sleeps on otherwise, and has a timer only if zones matter', async () => {
    expect(await reconciled({})).toEqual({ woken: false, looksAgain: false });
    expect(await reconciled({ zones: ['a', 'b', 'c'] })).toEqual({ woken: false, looksAgain: true });
  });
});
