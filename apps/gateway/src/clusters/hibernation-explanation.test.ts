import { expect, it } from '@jest/globals';
import { explainHibernation } from './hibernation-explanation';

const NOW = Date.parse('2030-01-02T12:00:00Z');
const JOB = 'Job default/a has not finished.';

function explained({
  spec = {},
  status = {},
  state = 'off',
  use = [] as string[],
  limits = {},
  isReachable = true,
}) {
  const planned: any = { hibernation: { state, use }, limits: { nodes: 1, pricePerHour: 20, ...limits } };
  return explainHibernation({ metadata: { name: 'shop' }, spec, status } as any, planned, isReachable, NOW);
}

it('suggests hibernation to a cluster that holds a node for an application with an address', () => {
  expect(explained({})?.suggestion).toMatch(/cost 20 an hour.*`ebb cluster set shop --idle-after 15m`/);
});

it.each([
  ['it is on already', { state: 'awake' }],
  ['no request could wake the cluster', { isReachable: false }],
  ['the cluster has no node', { limits: { nodes: 0, pricePerHour: 0 } }],
  ['something prevents it', { use: [JOB] }],
])('suggests nothing if %s', (_, given) => {
  expect(explained(given)?.suggestion).toBeUndefined();
});

it('lists a recent request as use, and names traffic only if that is tracked', () => {
  const status = { usedUntil: new Date(NOW + 1).toISOString() };
  expect(explained({ use: [JOB] })?.use).toEqual([JOB]);
  expect(explained({ status })?.use).toEqual(['It has just had a request to its API.']);
  expect(explained({ status, spec: { idleAfter: '1m' }, state: 'awake', use: [JOB] })?.use).toEqual([
    'It has just had a request to its API, or traffic.',
    JOB,
  ]);
});

it("says when traffic has reached the day's cap", () => {
  const after = (count: number) =>
    explained({
      state: 'hibernating',
      spec: { maxWakesPerDay: 2 },
      status: { trafficWakes: { day: '2030-01-02', count } },
    });
  expect(after(1)).toEqual({ state: 'hibernating', use: [] });
  expect(after(2)?.suggestion).toContain('`ebb cluster up shop` wakes it');
});
