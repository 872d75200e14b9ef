import { expect, it } from '@jest/globals';
import type { Cluster } from '@ebbtide/sdk/browser';
import { excessOf, inForce, updateOf } from './limit-rules';

const DEFAULTS = { maxNodes: 10, hold: '2m', nodeLifetime: '24h', sleepAfter: '10m' };

it.each([
  ['maxNodes', {}, {}, "In force: 10, the operator's default."],
  [
    'maxNodes',
    { scaling: { maxNodes: 8 } },
    { nodes: 5 },
    'In force: 8. Your quota for all clusters is 5 nodes.',
  ],
  ['maxPricePerHour', {}, {}, 'In force: none.'],
  ['maxPricePerHour', { scaling: { maxPricePerHour: 0 } }, {}, 'In force: 0.'],
  ['sleepAfter', { idleAfter: '5m' }, {}, 'In force: 5m, because the cluster hibernates after that time.'],
  ['sleepAfter', { idleAfter: '5m', sleepAfter: 'never' }, {}, 'In force: never.'],
] as const)('says which %s applies with %j and the quotas %j', (limit, spec, quotas, said) => {
  expect(inForce(limit, { spec } as Cluster, DEFAULTS, quotas)).toBe(said);
});

it.each([
  ['2', '40', undefined],
  ['many', 'none', undefined],
  ['1', 'none', 'The cluster has 2 nodes, and the limit is 1'],
  ['10', '0', 'The cluster costs 40 an hour, and the limit is 0'],
])('compares two nodes at 40 an hour with the limits %s and %s', (maxNodes, maxPrice, first) => {
  expect(excessOf({ nodes: 2, pricePerHour: 40 }, maxNodes, maxPrice)?.split('. ')[0]).toBe(first);
});

it('sends only what was edited, and unsets what was emptied', () => {
  expect(updateOf({ maxNodes: ' 3 ', hold: ' ', cpu: '1' })).toEqual({
    maxNodes: 3,
    hold: null,
    spare: { cpu: '1' },
  });
});
