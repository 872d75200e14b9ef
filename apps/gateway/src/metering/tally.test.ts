import { expect, it } from '@jest/globals';
import * as fc from 'fast-check';
import { blankFor, NOTHING, tally } from './tally';
import { isAwake } from './tide';

const BLANK = { account: 'did:web:a', cluster: { name: 'c', id: '1' }, months: [], nodes: [], counted: [] };
const at = (text: string) => Date.parse(`2026-${text}Z`);
const iso = (time: number) => new Date(time).toISOString();

function claim(uid: string, from: number, until?: number, createdAt = from): any {
  return {
    metadata: { uid, creationTimestamp: iso(createdAt) },
    spec: { shape: { pricePerHour: 2 } },
    status: { steps: [{ step: 'receipt', at: iso(from) }], endedAt: until && iso(until) },
  };
}

it('splits time at the end of a month', () => {
  const open = tally(BLANK, { awake: true, claims: [claim('a', at('01-31T23:00'))] }, at('01-31T23:30'));
  expect(tally(open, NOTHING, at('02-01T02:00')).months).toEqual([
    { month: '2026-01', nodeSeconds: 3_600, awakeSeconds: 1_800, cost: 2 },
    { month: '2026-02', nodeSeconds: 7_200, awakeSeconds: 7_200, cost: 4 },
  ]);
});

it('counts nothing for a NodeClaim with no receipt, and an adopted node only from its adoption', () => {
  const declined = { ...claim('a', 0), status: { endedAt: iso(at('01-01T01:00')) } };
  const adopted = claim('b', at('01-01T00:00'), at('01-01T03:00'), at('01-01T02:00'));
  expect(tally(BLANK, { awake: false, claims: [declined, adopted] }, at('01-02T00:00')).months).toMatchObject(
    [{ nodeSeconds: 3_600 }],
  );
});

it('counts each NodeClaim once however often it runs, and keeps the totals after NodeClaims are pruned', () => {
  const minute = fc.integer({ min: 0, max: 100 }).map((n) => at('03-01T00:00') + n * 60_000);
  fc.assert(
    fc.property(
      fc.array(fc.tuple(minute, fc.integer({ min: 1, max: 50 })), { minLength: 1 }),
      fc.array(minute),
      (rentals, looks) => {
        const seenAt = (now: number) =>
          rentals.flatMap(([from, minutes], uid) => {
            const until = from + minutes * 60_000;
            return from <= now ? claim(String(uid), from, until <= now ? until : undefined) : [];
          });
        const end = at('03-02T00:00');
        const record = [...looks.sort(), end, end].reduce(
          (before, now) => tally(before, { awake: false, claims: seenAt(now) }, now),
          BLANK as any,
        );
        const nodeSeconds = rentals.reduce((sum, [, minutes]) => sum + minutes * 60, 0);
        expect(tally(record, NOTHING, end)).toMatchObject({
          months: [{ nodeSeconds }],
          nodes: [],
          counted: [],
        });
      },
    ),
  );
});

it('counts a cluster as awake from its creation, and through each start, until it sleeps or is off', () => {
  const metadata = { generation: 1, creationTimestamp: iso(at('01-01T00:00')) };
  const clusterWith = (status: object): any => ({ metadata, spec: {}, status });
  const history = Object.entries({
    '00:01': { phase: 'Initializing' },
    '00:02': { phase: 'Ready', instance: {} },
    '00:10': { phase: 'Unavailable', reason: 'asleep' },
    '01:00': { phase: 'Initializing' },
    '01:01': { phase: 'Unavailable', reason: 'failing' },
    '01:03': { phase: 'Ready', instance: {} },
    '01:05': { phase: 'Unavailable', reason: 'off' },
  });
  const record = history.reduce(
    (before, [time, status]) =>
      tally(before, { awake: isAwake(clusterWith(status)), claims: [] }, at(`01-01T${time}`)),
    blankFor(clusterWith({ phase: 'Initializing' })),
  );
  expect(tally(record, NOTHING, at('01-02T00:00')).months).toMatchObject([{ awakeSeconds: 15 * 60 }]);
});
