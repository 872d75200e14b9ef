import { UNMOUNT_LIMIT_MS } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { nextStep } from './next-step';
import type { Observed } from './step-types';

const at = (ms: number) => new Date(ms).toISOString();
const deleting = { deletionTimestamp: at(1) };
const contract = (status: object, metadata = {}): any => ({ metadata, status });
const joined = { phase: 'Running', key: 'k', steps: [{ step: 'joined', at: at(1) }] };

function next(status: object, observed: Partial<Observed> = {}, metadata = {}) {
  const claim: any = {
    metadata: { creationTimestamp: at(0), ...metadata },
    spec: {},
    status: { phase: 'Pending', ...status },
  };
  return nextStep(claim, {
    cluster: 'in-service',
    contract: undefined,
    rented: true,
    node: { state: 'absent', since: 0 },
    joinGraceMs: 100,
    lossGraceMs: 100,
    releaseTimeoutMs: 100,
    bootTimeoutMs: 1_000,
    now: 500,
    ...observed,
  });
}

describe('nextStep', () => {
  it('follows the contract until the boot time-out', () => {
    const active = contract({ phase: 'Active', accept: {}, receipt: {}, winner: { bidder: 'did:b' } });
    expect(next({}, { contract: active })).toMatchObject({
      do: 'record',
      status: { phase: 'Running', bidder: 'did:b' },
      until: 1_000,
    });
  });

  it('drops the time-out for a Ready node, but only for one that joined', () => {
    expect(next(joined, { node: { state: 'ready' }, now: 2_000 })).toEqual({
      do: 'record',
      status: { ...joined, steps: [...joined.steps, { step: 'ready', at: at(2_000) }] },
    });
    expect(next({}, { node: { state: 'ready' }, now: 2_000, connectedSince: 0 })).toMatchObject({
      status: { phase: 'Failed' },
    });
  });

  it.each<[string, string, Parameters<typeof next>]>([
    ['Failed', 'the boot time-out passes', [{}, { now: 1_000, connectedSince: 0 }]],
    ['Declined', 'nobody bids', [{}, { contract: contract({ phase: 'Declined' }) }]],
    ['Failed', 'the guest goes before it joins', [{}, { contract: contract({ phase: 'Terminated' }) }]],
    ['Lost', 'the guest goes after it joined', [joined, { contract: contract({ phase: 'Terminated' }) }]],
    ['Draining', 'the cluster is off', [joined, { cluster: 'off' }]],
    ['Draining', 'the claim is deleted', [joined, {}, deleting]],
    ['Draining', 'the contract is deleted', [joined, { contract: contract({}, deleting) }]],
  ])('starts the teardown as %s when %s', (phase, _, given) => {
    expect(next(...given)).toMatchObject({ do: 'record', status: { phase, teardown: 'Started' } });
  });

  it.each(['Failed', 'Terminated'])(
    'ends a contract that is %s though the tenant cannot be seen',
    (phase) => {
      expect(next(joined, { contract: contract({ phase }), node: { state: 'unknown' } })).toMatchObject({
        status: { teardown: 'Started' },
      });
    },
  );

  it('rules out an outage of our own before it gives up a NodeClaim that has no receipt, and blames no bidder that got no accept', () => {
    const chosen = { contract: contract({ phase: 'Accepting', winner: { bidder: 'did:b' } }), now: 1_000 };
    expect(next({}, chosen)).toEqual({ do: 'verify-connection' });
    expect(next({}, { ...chosen, connectedSince: 0 })).toMatchObject({
      status: { phase: 'Failed', bidder: undefined },
    });
  });

  it('waits for no eviction from a node that has died', () => {
    const evicting = {
      ...joined,
      phase: 'Draining',
      drain: { mode: 'Evict' },
      steps: [{ step: 'ready', at: at(1) }],
    };
    expect(next(evicting, { node: { state: 'not-ready', since: 401 }, connectedSince: 0 })).toEqual({
      do: 'drain',
    });
    expect(next(evicting, { node: { state: 'not-ready', since: 400 }, connectedSince: 0 })).toMatchObject({
      status: { teardown: 'Started' },
    });
  });

  it('gives a hibernating node that is not Ready its loss grace period, and rules out an outage of our own', () => {
    const drain = { mode: 'Hibernate' };
    const hibernating = { ...joined, phase: 'Draining', drain, steps: [{ step: 'ready', at: at(1) }] };
    const node = { state: 'not-ready', since: 400 } as const;
    expect(next(hibernating, { node, connectedSince: 450 })).toEqual({ do: 'wait', until: 550 });
    expect(next(hibernating, { node })).toEqual({ do: 'verify-connection' });
    expect(next(hibernating, { node, connectedSince: 0 })).toMatchObject({ status: { teardown: 'Started' } });
    expect(next(hibernating, { node: { state: 'ready' } })).toEqual({ do: 'drain' });
  });

  describe('towards the expiry', () => {
    const observed = (now: number, phase = 'Active') => ({
      contract: contract({ phase, receipt: {}, expiresAt: at(60_000) }),
      node: { state: 'ready' as const },
      now,
    });

    it('counts a node that was never Ready as a failure', () => {
      expect(next(joined, { ...observed(50_000), node: { state: 'unknown' } })).toMatchObject({
        status: { phase: 'Failed' },
      });
    });

    it('cordons a node once it is due for replacement, and no sooner', () => {
      expect(next(joined, observed(29_999))).toMatchObject({ do: 'record', until: 30_000 });
      expect(next(joined, observed(30_000))).toMatchObject({ do: 'cordon', then: { until: 50_000 } });
      expect(next({ ...joined, fault: {} }, observed(1))).toMatchObject({ do: 'cordon' });
    });

    it.each([
      ['ours', 'uncordon'],
      ['theirs', 'record'],
    ] as const)('lifts from a node that is not due only a cordon of ours: %s', (cordon, expected) => {
      expect(next(joined, { ...observed(1), node: { state: 'ready', cordon } }).do).toBe(expected);
    });

    it('sets a timer for the deadline', () => {
      expect(next(joined, { ...observed(49_999), node: { state: 'ready', cordon: 'ours' } })).toMatchObject({
        status: { phase: 'Running', nodeExpiry: 60 },
        until: 50_000,
      });
    });

    it.each([joined, { ...joined, phase: 'Draining', drain: { mode: 'Evict' } }, { ...joined, kept: {} }])(
      'overrides all at the deadline',
      (status) => {
        expect(next(status, observed(50_000))).toMatchObject({
          status: { phase: 'Draining', drain: { mode: 'Deadline' }, kept: undefined },
        });
      },
    );

    it.each(['Active', 'Terminated'])(
      'releases at the expiry without asking the tenant, with the contract %s',
      (phase) => {
        expect(next(joined, observed(60_000, phase))).toMatchObject({
          status: { phase: 'Draining', teardown: 'Started' },
        });
      },
    );
  });

  const started = { phase: 'Draining', teardown: 'Started' };
  const done = { phase: 'Released', teardown: 'Done', endedAt: at(500) };
  const lost = { phase: 'Lost', endedAt: at(7) };

  it.each<[string, Parameters<typeof next>, object]>([
    ['drains before the teardown', [{ phase: 'Draining' }], { do: 'drain' }],
    ['waits for the contract to end', [started], { do: 'wait' }],
    ['then removes the Node', [started, { rented: false }], { do: 'remove-node', then: done }],
    [
      'keeps how and when a claim ended',
      [{ ...started, ...lost }, { rented: false }],
      { do: 'remove-node', then: { ...done, ...lost } },
    ],
    [
      'removes no Node of a cluster that is going',
      [started, { rented: false, cluster: 'deleting' }],
      { do: 'record', status: done },
    ],
    [
      'does not wait for a cluster that is off and cannot be seen',
      [started, { rented: false, cluster: 'off', node: { state: 'unknown' } }],
      { do: 'record', status: done },
    ],
    [
      'reports a release that is not confirmed in time',
      [started, { contract: contract({}, deleting) }],
      { do: 'remove-node', then: { ...done, releaseOverdue: true } },
    ],
    ['goes on reporting it', [{ ...done, releaseOverdue: true }], { do: 'wait' }],
    [
      'until the contract is over',
      [{ ...done, releaseOverdue: true }, { rented: false }],
      { do: 'record', status: done },
    ],
    [
      "removes a Lost claim's Node without waiting for its contract",
      [{ ...started, ...lost }, { node: { state: 'ready' } }],
      { do: 'remove-node', then: { ...started, ...lost } },
    ],
    ["keeps any other's Node until then", [started, { node: { state: 'ready' } }], { do: 'wait' }],
    [
      'waits for that time by a timer',
      [started, { contract: contract({}, deleting), now: 100 }],
      { do: 'wait', until: 101 },
    ],
    [
      'removes a Node that came back',
      [done, { node: { state: 'ready' } }],
      { do: 'remove-node', then: done },
    ],
    ['removes no Node that it cannot see', [done, { node: { state: 'unknown' } }], { do: 'wait' }],
    ['keeps an ended claim as a record', [done], { do: 'wait' }],
    ['deletes it with its cluster', [done, { cluster: 'deleting' }], { do: 'delete' }],
    ['lets it go once it is deleted', [done, {}, deleting], { do: 'remove-finalizer' }],
  ])('%s', (_, given, step) => {
    expect(next(...given)).toEqual(step);
  });
});

describe('a node that is to go at once', () => {
  const off: Partial<Observed> = { cluster: 'off', node: { state: 'ready' } };
  const forced = { ...joined, phase: 'Draining', drain: { mode: 'Force', since: at(500) } };

  it.each<[string, Parameters<typeof next>]>([
    ['its cluster is switched off', [joined, off]],
    ['its NodeClaim is deleted', [joined, { ...off, cluster: 'in-service' }, deleting]],
    ['an earlier drain was evicting', [{ ...forced, drain: { mode: 'Evict', since: at(0) } }, off]],
  ])('first has its pods stopped if %s', (_, given) => {
    const step = next(...given);
    expect(step).toMatchObject({ do: 'record', status: { phase: 'Draining', drain: forced.drain } });
    expect(step).not.toHaveProperty('status.teardown');
  });

  it('drains until the limit, and no longer', () => {
    expect([499, 500].map((ms) => next(forced, { ...off, now: UNMOUNT_LIMIT_MS + ms }))).toMatchObject([
      { do: 'drain' },
      { status: { teardown: 'Started' } },
    ]);
  });

  it.each<[string, Partial<Observed>]>([
    ['its cluster is deleted', { cluster: 'deleting' }],
    ['it is not Ready', { node: { state: 'not-ready', since: 499 } }],
    ['its state is unknown', { node: { state: 'unknown' } }],
  ])('does not wait if %s', (_, change) => {
    for (const status of [joined, forced])
      expect(next(status, { ...off, ...change })).toMatchObject({ status: { teardown: 'Started' } });
  });
});
