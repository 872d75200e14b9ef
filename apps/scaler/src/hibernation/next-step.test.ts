import { describe, expect, it } from '@jest/globals';
import { hibernationOf, nextStep } from './next-step';

const at = (seconds: number) => new Date(seconds * 1_000).toISOString();
const shapes = [
  { name: 'small', pricePerHour: 20 },
  { name: 'large', pricePerHour: 70 },
];
const unused = { obstacles: [], hasPods: true, busyNodes: new Set(['n1']) };
const busy = { ...unused, obstacles: ['Job default/a has not finished.'] };
const claim = (status = {}, sequence = 1): any => ({
  metadata: { name: `n${sequence}` },
  spec: { sequence, shape: shapes[0], zone: 'z' },
  status: { phase: 'Running', ...status },
});
const draining = (mode: string) => claim({ phase: 'Draining', drain: { mode } });
const released = claim({ phase: 'Released', teardown: 'Done' });
const OFF = [{ running: false }, { suspended: true }];

function step(spec: object, status: object, observed: object = {}) {
  const cluster: any = {
    metadata: {},
    spec: { running: true, ...spec },
    status: { phase: 'Ready', ...status },
  };
  const usual = { now: 100_000, quietSince: 0, use: unused, nodeClaims: [claim()], limits: { maxNodes: 10 } };
  return nextStep(cluster, { ...usual, shapes, ...observed } as any);
}

describe('an awake cluster', () => {
  const idle = { idleAfter: '1m' };

  it.each([{}, { idleAfter: 'never' }, ...OFF.map((off) => ({ ...idle, ...off }))])(
    'does not hibernate with %j',
    (spec) => {
      expect(step(spec, {})).toEqual({ do: 'wait' });
    },
  );

  it('hibernates when its last request and its last obstacle are both --idle-after ago', () => {
    expect(step(idle, { usedUntil: at(41) })).toEqual({ do: 'wait', until: 101_000 });
    expect(step(idle, {}, { quietSince: 42_000 })).toEqual({ do: 'wait', until: 102_000 });
    expect(step(idle, { usedUntil: at(40) }, { quietSince: 40_000 })).toEqual({ do: 'hibernate' });
  });

  it.each([
    ['is booting', 11, [], 670_000],
    ['has just become Ready', 11, [{ step: 'ready', at: at(90) }], 150_000],
    ['was rented long after it', 700, [], 101_000],
  ])('counts its idle time from a node of its last wake that %s', (_, rentedAt, steps, until) => {
    const nodeClaims = [{ ...claim({ steps }), metadata: { creationTimestamp: at(rentedAt) } }];
    expect(step(idle, { usedUntil: at(41), wakes: [{ at: at(10) }] }, { nodeClaims })).toEqual({
      do: 'wait',
      until,
    });
  });

  it.each([
    ['it has an obstacle', { use: busy }],
    ['its pods are unknown', { use: undefined }],
    ['it has neither pods nor nodes', { use: { ...unused, hasPods: false }, nodeClaims: [released] }],
  ])('does not hibernate while %s', (_, observed) => {
    expect(step(idle, {}, observed)).toEqual({ do: 'wait' });
  });

  it.each([
    ['only pending pods', { nodeClaims: [] }],
    ['only a node of spare capacity', { use: { ...unused, hasPods: false } }],
  ])('hibernates with %s', (_, observed) => {
    expect(step(idle, {}, observed)).toEqual({ do: 'hibernate' });
  });
});

describe('a hibernating cluster', () => {
  const status = { hibernation: { since: at(0), nodes: [{ shape: 'small' }], after: 1 } };

  it('releases each node whose pods are not being stopped yet, also one that waits for a disruption budget', () => {
    const toRelease = [claim(), claim({ phase: 'Pending' }), draining('Evict'), draining('IfEmpty')];
    const nodeClaims = [...toRelease, draining('Hibernate'), draining('Force'), released];
    expect(step({}, status, { nodeClaims })).toEqual({ do: 'release', nodeClaims: toRelease });
  });

  it('rents nothing for its pending pods', () => {
    expect(step({}, status, { nodeClaims: [released] })).toEqual({ do: 'wait' });
    expect(
      step({}, { ...status, phase: 'Initializing' }, { use: undefined, nodeClaims: [released] }),
    ).toEqual({ do: 'wait' });
  });

  it('releases nothing while its pods are unknown', () => {
    expect(step({}, status, { use: undefined })).toEqual({ do: 'wait' });
  });

  it('is woken by an obstacle that appears, unless it is off', () => {
    expect(step({}, status, { use: busy })).toEqual({ do: 'wake', detail: busy.obstacles[0] });
    for (const off of OFF) expect(step(off, status, { use: busy })).toEqual({ do: 'wait' });
  });
});

describe('a waking cluster', () => {
  const [large, small] = [{ shape: 'large', zone: 'z' }, { shape: 'small' }];
  const hibernation = {
    since: at(0),
    wokenAt: at(1),
    nodes: [large, { shape: 'withdrawn' }, small],
    after: 1,
  };
  const starting = (spec = {}, status = {}, observed = {}) =>
    step(
      spec,
      { hibernation, phase: 'Initializing', ...status },
      { use: undefined, nodeClaims: [released], ...observed },
    );

  it.each([
    [{ maxNodes: 10 }, [large, small]],
    [{ maxNodes: 1 }, [large]],
    [{ maxNodes: 10, maxPricePerHour: 90 }, [large, small]],
    [{ maxNodes: 10, maxPricePerHour: 89 }, [large]],
    [{ maxNodes: 10, maxPricePerHour: 69 }, [small]],
  ])('rents its last nodes while its control plane starts, within %j', (limits, nodes) => {
    expect(starting({}, {}, { limits })).toEqual({ do: 'rent', nodes, after: 1 });
  });

  it.each([
    ['no node is within its budget', {}, {}, { limits: { maxNodes: 10, maxPricePerHour: 0 } }],
    ['it is off', OFF[0], {}, {}],
    ['its owner is suspended', OFF[1], {}, {}],
    ['the quota of awake clusters has not been checked', {}, { phase: 'Unavailable', reason: 'asleep' }, {}],
    ['that quota holds it back', {}, { phase: 'Unavailable', reason: 'quota' }, {}],
    ['it waits for its turn to start', {}, { message: 'The control plane is waiting to start.' }, {}],
    ['it still has a node', {}, {}, { nodeClaims: [claim()] }],
    ['it has asked once, in vain', {}, {}, { nodeClaims: [released, claim({ phase: 'Declined' }, 2)] }],
  ])('rents nothing if %s', (_, spec, status, observed) => {
    expect(starting(spec, status, observed)).toEqual({ do: 'wait' });
  });

  it('has its requests held until the pods that were being stopped are gone', () => {
    expect(step({}, { hibernation }, { nodeClaims: [draining('Hibernate')] })).toEqual({ do: 'wait' });
    const tornDown = claim({ ...draining('Hibernate').status, teardown: 'Started' });
    expect(step({}, { hibernation }, { nodeClaims: [tornDown, claim()] })).toEqual({ do: 'finish-wake' });
  });
});

describe('the record of a hibernation', () => {
  const nodeClaims = [claim(), claim({}, 2)];

  it('lists only the nodes that had work', () => {
    expect(hibernationOf(nodeClaims, unused, ['n1', 'n2'], at(0))).toEqual({
      since: at(0),
      nodes: [{ shape: 'small', zone: 'z' }],
      after: 2,
    });
  });

  it('lists none if the tenant has created a Node, whose name a new node could take', () => {
    expect(hibernationOf(nodeClaims, unused, ['n1', 'n3'], at(0)).nodes).toEqual([]);
  });
});
