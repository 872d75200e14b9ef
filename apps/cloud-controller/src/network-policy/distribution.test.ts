import { finish } from '@ebbtide/time-slices';
import { beforeEach, expect, it } from '@jest/globals';
import { RulesDistribution } from './distribution';

let hasPolicies: boolean;
const rulesFor = (...uids: string[]) => ({
  hasPolicies,
  pods: Object.fromEntries(uids.map((uid) => [uid, {}])),
  filters: [],
  addressSets: [],
  rentals: {},
});

let distribution: RulesDistribution;
const publish = (a: string[], b: string[], now = 0) =>
  finish(
    distribution.publish(
      [
        { node: { name: 'a', slot: 1, rental: 'a' }, rules: rulesFor(...a) },
        { node: { name: 'b', slot: 2, rental: 'b' }, rules: rulesFor(...b) },
      ],
      now,
    ),
  );
const deliver = (rental: string, addresses = {}) =>
  distribution.acknowledge(rental, distribution.send(rental, 0)!, addresses, 0);

beforeEach(() => {
  hasPolicies = true;
  distribution = new RulesDistribution('epoch');
  publish(['p'], ['q']);
  for (const rental of ['a', 'b']) deliver(rental);
});

it('sends only to the nodes whose rules have changed, and counts the others as current', () => {
  expect(publish([], ['q'])).toEqual(['a']);
  deliver('a');
  expect(distribution.send('a', 0)).toMatchObject({ generation: 2, settled: 2 });
});

it('holds the settled generation back for a node that lacks its rules, for two minutes', () => {
  publish([], []);
  deliver('a');
  expect(distribution.send('a', 119_000)!.settled).toBe(1);
  expect(distribution.send('a', 120_000)!.settled).toBe(2);
});

it('does not wait for a node that enforces nothing', () => {
  publish([], []);
  deliver('a');
  distribution.markUnsupported('b');
  expect(distribution.send('a', 0)!.settled).toBe(2);
});

it('sends the old rules again if newer ones may have arrived unanswered', () => {
  publish([], ['q']);
  distribution.send('a', 0);
  expect(publish(['p'], ['q'])).toEqual(['a']);
});

it('counts a node as behind if it confirms rules that have changed since', () => {
  publish([], ['q']);
  const sent = distribution.send('a', 0)!;
  publish(['r'], ['q']);
  distribution.acknowledge('a', sent, {}, 7);
  expect([distribution.behindSince('a'), distribution.send('b', 7)!.settled]).toEqual([7, 2]);
});

it("takes addresses only for a node's own pods, inside its own range", () => {
  publish(['p', 'r', 's'], ['q']);
  expect(deliver('a', { p: '10.128.1.2', q: '10.128.1.3', r: '10.128.2.2', s: 5 })).toBe(true);
  expect([...distribution.addressesOf('a')!]).toEqual([['p', '10.128.1.2']]);
  expect(deliver('a', { p: '10.128.1.2' })).toBe(false);
});

it('does not wait for a node whose rules name no pod, until it is sent some that do', () => {
  hasPolicies = false;
  publish(['p'], ['q']);
  for (const rental of ['a', 'b']) deliver(rental);
  hasPolicies = true;
  publish([], []);
  deliver('a');
  expect(distribution.send('a', 0)!.settled).toBe(3);
  distribution.send('b', 0);
  expect(distribution.send('a', 0)!.settled).toBe(2);
});
