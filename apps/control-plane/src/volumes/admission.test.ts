import { expect, it } from '@jest/globals';
import { DURABLE, type Volume } from '@ebbtide/sdk';
import { whyRefused } from './admission';

const GIB = 2 ** 30;
const volume = (size: number, capacity?: number, id = 'a') =>
  ({ spec: { size, cluster: { id } }, status: { capacity } }) as Volume;
const many = (count: number, id?: string) => Array<Volume>(count).fill(volume(1, 1, id));

type Case = [title: string, asking: Volume, quota: string | undefined, others: Volume[]];

it.each<Case>([
  ['fills the quota exactly', volume(GIB), '3Gi', [volume(2 * GIB, 2 * GIB)]],
  ['fits beside a request that was refused', volume(GIB), '1Gi', [volume(9 * GIB)]],
  ['grows by what is left', volume(3 * GIB, 2 * GIB), '3Gi', []],
  ['has the largest size, with no quota', volume(DURABLE.maxBytes), undefined, []],
  ["is its cluster's last", volume(1), undefined, [...many(DURABLE.perCluster - 1), ...many(5, 'b')]],
  ['grows in a cluster that has all its volumes', volume(2, 1), undefined, many(DURABLE.perCluster - 1)],
])('grants a volume that %s', (_, asking, quota, others) => {
  expect(whyRefused(asking, quota, [asking, ...others])).toBeUndefined();
});

it.each<Case>([
  ['is 3Gi. Its volumes leave 1 ?Gi.* 2 ?Gi.* more', volume(2 * GIB), '3Gi', [volume(2 * GIB, 2 * GIB, 'b')]],
  ['is 3Gi', volume(3 * GIB + 1, GIB), '3Gi', []],
  ['is 1Gi. Its volumes leave 0', volume(1), '1Gi', [volume(2 * GIB, 2 * GIB)]],
  ['is 0', volume(1), '0', []],
  ['A volume can have at most', volume(DURABLE.maxBytes + 1), undefined, []],
  ['at most 100 durable volumes', volume(1), undefined, many(DURABLE.perCluster)],
])('refuses a volume with the cause: %s', (cause, asking, quota, others) => {
  expect(whyRefused(asking, quota, [asking, ...others])).toMatch(new RegExp(cause));
});
