import { expect, it } from '@jest/globals';
import { clusterReport } from './cluster-status';

it.each<[[string, number?][], number | undefined]>([
  [[], 0],
  [[['Running', 0]], 0],
  [
    [
      ['Running', 0],
      ['Running', 9],
      ['Running', 7],
      ['Draining', 5],
      ['Released', 1],
    ],
    7,
  ],
  [[['Running', 7], ['Pending']], undefined],
])('the expiry of a cluster with the nodes %j is %s', (nodes, expected) => {
  const claims: any[] = nodes.map(([phase, nodeExpiry]) => ({ status: { phase, nodeExpiry } }));
  expect(clusterReport(claims, undefined, [], 0)).toEqual({ nodeExpiry: expected, conditions: [] });
});
