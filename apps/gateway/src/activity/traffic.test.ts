import { EventEmitter } from 'node:events';
import { setImmediate as turn } from 'node:timers/promises';
import { pollUntil } from '@ebbtide/concurrency';
import { describe, expect, it } from '@jest/globals';
import { Activity } from './activity';
import { MAX_HELD, Traffic } from './traffic';

const NOW = Date.parse('2026-03-01T12:00:00Z');
const HOLD_MS = 300_000;
const HIBERNATING = {
  phase: 'Unavailable',
  reason: 'asleep',
  hibernation: { since: new Date(NOW - 1).toISOString(), nodes: [], after: 1 },
};

function rig(status: object = HIBERNATING, spec: object = {}) {
  const clock = { at: NOW, now: () => clock.at };
  const clusters = new Map<string, any>();
  const cluster = (id: string) => {
    if (!clusters.has(id))
      clusters.set(id, { metadata: { name: id }, spec: { id, running: true, ...spec }, status });
    return clusters.get(id);
  };
  const writes: any[] = [];
  const patch = async (_: unknown, { name }: any, body: any) => {
    writes.push(body.status);
    await turn();
    return { ...cluster(name), status: { ...cluster(name).status, ...body.status } };
  };
  const observe = (written: any) => clusters.set(written.spec.id, written);
  const hosting: any = { clock, cluster, api: { patch }, clusters: { onChange: () => undefined, observe } };
  const settings: any = { requestHoldMs: HOLD_MS, sleepAfterMs: 600_000 };
  const activity = new Activity(settings, hosting, { warn: () => undefined } as any);
  const traffic = new Traffic(settings, hosting, activity);
  const pod = { isReady: false, received: 0 };
  const serve = async (more: object = {}, client = new EventEmitter()) => {
    const visit = { clusterId: 'a', describe: () => ({ cause: 'Ingress' }), hold: 'always', client, ...more };
    const outcome = await traffic.serve(visit as any, async () => pod.isReady && ++pod.received > 0);
    client.emit('close');
    return outcome;
  };
  const untilWoken = (id = 'a') =>
    pollUntil(() => cluster(id).status.hibernation.wokenAt !== undefined, { timeoutMs: 4_000 });
  const finishWake = () => {
    cluster('a').status = {
      phase: 'Ready',
      wakes: cluster('a').status.wakes,
      usedUntil: cluster('a').status.usedUntil,
    };
    traffic.notify('a');
  };
  return { activity, traffic, cluster, serve, pod, writes, clock, untilWoken, finishWake };
}

it('records the use of a sleeping cluster, although a clock that is ahead has recorded a later one', async () => {
  const at = (ms: number) => new Date(NOW + ms).toISOString();
  const { activity, writes } = rig({ reason: 'asleep', usedUntil: at(60_000), asleepSince: at(600_000) });
  await activity.renew('a', () => ({ cause: 'KubernetesAPI' }));
  expect(writes).toEqual([{ usedUntil: at(600_001) }]);
});

describe('traffic to a hibernating cluster', () => {
  it('wakes it once, and reaches no pod until the wake has finished', async () => {
    const { serve, pod, writes, untilWoken, finishWake } = rig();
    pod.isReady = true;
    const outcomes = Promise.all(Array.from({ length: 1_000 }, () => serve()));
    await untilWoken();
    await turn();
    expect(pod.received).toBe(0);
    finishWake();
    expect(new Set(await outcomes)).toEqual(new Set(['served']));
    expect(pod.received).toBe(1_000);
    expect(writes).toMatchObject([
      { wakes: [{ cause: 'Ingress' }], trafficWakes: { day: '2026-03-01', count: 1 } },
    ]);
  });

  it.each([
    ['is not use', {}, { describe: undefined }, 'hibernating'],
    ['is over the cap', { maxWakesPerDay: 0 }, {}, 'wake-cap'],
    ['is for one that is off', { running: false }, {}, 'off'],
    ['is for a suspended owner', { suspended: true }, {}, 'off'],
  ])('wakes nothing if it %s', async (_, spec, visit, refusal) => {
    const { serve, writes } = rig(HIBERNATING, spec);
    expect([await serve(visit), writes]).toEqual([refusal, []]);
  });

  it('is refused after the hold limit, and dropped when its client has gone', async () => {
    const { traffic, serve, clock, untilWoken, finishWake, pod } = rig();
    const client = new EventEmitter();
    const [patient, gone] = [serve(), serve({}, client)];
    await untilWoken();
    client.emit('close');
    finishWake();
    expect(await gone).toBe('gone');
    clock.at += HOLD_MS;
    traffic.notify('a');
    expect([await patient, pod.received]).toEqual(['timed-out', 0]);
  });

  it('is held up to a limit for each cluster and in all, which leaves another cluster a few places', async () => {
    const { traffic, serve, untilWoken } = rig();
    const many = (clusterId: string, length: number) => Array.from({ length }, () => serve({ clusterId }));
    const held = [
      ...many('a', MAX_HELD.perKey),
      ...many('b', MAX_HELD.inAll - MAX_HELD.perKey),
      ...many('c', MAX_HELD.guaranteed),
    ];
    await Promise.all(['a', 'b', 'c'].map(untilWoken));
    await turn();
    expect([await serve({ clusterId: 'a' }), await serve({ clusterId: 'c' })]).toEqual(['full', 'full']);
    traffic.stopHolding();
    expect(new Set(await Promise.all(held))).toEqual(new Set(['no-backend']));
  });
});

describe('traffic to a cluster without a ready pod', () => {
  it.each([
    ['sleeps without hibernating', { phase: 'Unavailable', reason: 'asleep' }, {}, 'no-backend'],
    ['can rent no node', { phase: 'Ready', pendingWork: { pods: [], offer: 'digest' } }, {}, 'cannot-start'],
    ['is awake, at a load balancer', { phase: 'Ready' }, { hold: 'waking' }, 'no-backend'],
  ])('is refused at once if the cluster %s', async (_, status, visit, refusal) => {
    const { serve, writes } = rig(status);
    expect([await serve(visit), writes]).toEqual([refusal, []]);
  });

  it('is tried again until a pod takes it, and is recorded as use only with --idle-after', async () => {
    for (const [spec, count] of [
      [{}, 0],
      [{ idleAfter: '10m' }, 1],
    ] as const) {
      const { serve, pod, writes } = rig({ phase: 'Ready' }, spec);
      const outcome = serve();
      await turn();
      pod.isReady = true;
      expect([await outcome, pod.received, writes.length]).toEqual(['served', 1, count]);
    }
  });
});

it('counts a connection as use that was opened before --idle-after was set', async () => {
  const { traffic, cluster, writes } = rig({ phase: 'Ready' });
  const client = new EventEmitter();
  await traffic.serve(
    { clusterId: 'a', describe: () => ({ cause: 'LoadBalancer' }), hold: 'waking', client },
    async () => true,
  );
  expect(writes).toEqual([]);
  cluster('a').spec.idleAfter = '10m';
  await pollUntil(() => writes.length > 0, { timeoutMs: 4_000 });
  client.emit('close');
  expect(writes).toEqual([{ usedUntil: new Date(NOW + 30_000).toISOString() }]);
});
