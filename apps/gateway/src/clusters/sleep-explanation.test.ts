import { expect, it } from '@jest/globals';
import { explainSleep } from './sleep-explanation';

const at = (seconds: number) => new Date(seconds * 1_000).toISOString();

function explained(status: object, seen: object = {}) {
  const quiet = { now: 100_000, sleepAfterMs: 600_000, claims: [], demand: [], idleSince: at(10) };
  return explainSleep({ status } as any, { ...quiet, ...seen });
}

it.each([
  ['It is being upgraded.', { upgrade: { step: 'Starting' } }, {}],
  ['It holds a node.', {}, { claims: [{ status: {} }] }],
  ['It keeps spare capacity.', {}, { demand: ['It keeps spare capacity.'], idleSince: undefined }],
  ['The scaler has not yet reported whether it has work.', {}, { idleSince: undefined }],
])('gives no time for the sleep while: %s', (reason, status, seen) => {
  expect(explained(status, seen)).toEqual({ asleep: false, reasons: [reason] });
});

it('says in a field of its own that a cluster never sleeps', () => {
  expect(explained({}, { sleepAfterMs: Infinity })).toEqual({
    asleep: false,
    reasons: ['Its --sleep-after is set to never.'],
    never: true,
  });
});

it('computes the time of the sleep from the latest request, demand or node', () => {
  const claims = [{ status: { teardown: 'Done', endedAt: at(50) } }];
  expect([explained({}).at, explained({ usedUntil: at(20) }, { claims }).at]).toEqual([at(610), at(650)]);
  expect(explained({ usedUntil: at(130) })).toMatchObject({
    reasons: [expect.stringContaining('open watch'), expect.stringContaining('after 10m')],
    at: at(730),
  });
});

it('gives the next CronJob of a cluster that sleeps', () => {
  expect(explained({ reason: 'asleep', wakeAt: at(900) })).toMatchObject({ asleep: true, at: at(900) });
});

it('says that a cluster that sleeps with its pods stopped is hibernating', () => {
  expect(explained({ reason: 'asleep', hibernation: {} }).reasons).toEqual([
    expect.stringContaining('hibernating'),
  ]);
});
