import { describe, expect, it } from '@jest/globals';
import type { NodeView } from '../nodeclaims/node-observer';
import { mayRegisterUntil } from './liveness';
import { nextStep } from './next-step';

const at = (ms: number) => new Date(ms).toISOString();
const booting = { phase: 'Running' };
const joined = { ...booting, key: 'k', steps: [{ step: 'joined', at: at(100) }] };
const wasReady = { ...joined, steps: [...joined.steps, { step: 'ready', at: at(200) }] };

function next(status: object, node: NodeView, now: number, connectedSince?: number, clockSkewMs?: number) {
  const claim: any = { spec: {}, metadata: { creationTimestamp: at(0) }, status };
  const graces = { bootTimeoutMs: 9_000, joinGraceMs: 2_000, lossGraceMs: 1_000, releaseTimeoutMs: 1 };
  return nextStep(claim, {
    cluster: 'in-service',
    contract: undefined,
    rented: true,
    node,
    now,
    connectedSince,
    clockSkewMs,
    ...graces,
  });
}

describe.each<[string, object, NodeView, number, number, object]>([
  [
    'was Ready and is not',
    wasReady,
    { state: 'not-ready', since: 500 },
    1_500,
    1_000,
    { phase: 'Draining', unhealthy: true },
  ],
  [
    'was Ready and is gone',
    wasReady,
    { state: 'absent', since: 500 },
    1_500,
    1_000,
    { phase: 'Draining', unhealthy: true },
  ],
  [
    'registered and never was Ready',
    joined,
    { state: 'not-ready', since: 500 },
    2_500,
    2_000,
    { phase: 'Failed' },
  ],
  [
    'has a clock that is far behind',
    joined,
    { state: 'not-ready', since: -9e9 },
    2_100,
    2_000,
    { phase: 'Failed' },
  ],
  ['never registered', booting, { state: 'absent', since: 500 }, 9_000, 9_000, { phase: 'Failed' }],
  [
    'was rented only after a long wait, and never registered',
    { ...booting, steps: [{ step: 'accept', at: at(8_000) }] },
    { state: 'absent', since: 500 },
    17_000,
    9_000,
    { phase: 'Failed' },
  ],
])('a node that %s', (_, status, node, end, length, ending) => {
  it('is kept until its grace period ends, which a timer marks', () => {
    expect(next(status, node, end - 1, 0)).toEqual({
      do: 'record',
      status: expect.objectContaining({ phase: 'Running' }),
      until: end,
    });
  });

  it('is then given up, but only once an outage of our own has been ruled out', () => {
    expect(next(status, node, end)).toEqual({ do: 'verify-connection' });
    expect(next(status, node, end, 0)).toMatchObject({
      do: 'record',
      status: { ...ending, teardown: 'Started' },
    });
  });

  it('loses none of its grace period to a clock of ours that is ahead', () => {
    expect(next(status, node, end + 59_999, 0, 60_000)).toMatchObject({
      status: { phase: 'Running' },
      until: end + 60_000,
    });
  });

  it('gets its whole grace period again from the end of an outage of our own', () => {
    expect(next(status, node, 50_001, 50_000)).toMatchObject({
      status: { phase: 'Running' },
      until: 50_000 + length,
    });
  });
});

it.each(['unknown', 'ready'] as const)('a node that was Ready is kept for good while it is %s', (state) => {
  expect(next(wasReady, { state }, 9e9, 0)).toEqual({ do: 'record', status: wasReady });
});

it.each([
  [wasReady, 499, 'Its Node was not Ready for 1s.'],
  [wasReady, 900, 'Its Node was not Ready for 1s. Its agent failed: No space.'],
  [joined, 900, 'Its Node registered, and was not Ready within 2s. Its agent failed: No space.'],
])("names the agent's failure only if it came while the Node was not Ready (%#)", (status, ms, message) => {
  const failed = { ...status, agentFailure: { at: at(ms), message: 'No space.' } };
  expect(next(failed, { state: 'not-ready', since: 500 }, 5_000, 0)).toMatchObject({ status: { message } });
});

it.each<[string, any, number | undefined]>([
  ['has not joined', booting, undefined],
  ['has joined', joined, 2_100],
  ['was Ready', wasReady, undefined],
])(
  'a drain waits for the missing Node of a guest that %s only if it is still to come',
  (_, status, until) => {
    expect(
      mayRegisterUntil({ status }, { bootTimeoutMs: 9_000, joinGraceMs: 2_000, lossGraceMs: 1_000 }),
    ).toBe(until);
  },
);
