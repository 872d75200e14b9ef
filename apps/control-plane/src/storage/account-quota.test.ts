import { expect, it } from '@jest/globals';
import { withinQuota } from './account-quota';

it.each([
  [undefined, undefined],
  ['1Ki', undefined],
  ['150', '70'],
  ['50', '0'],
])('with a storage quota of %s, cuts a limit of 100 beside 80 stored to %s', (storage, storageLimit) => {
  const cluster = (id: string, bytes: number): any => ({ spec: { id }, status: { storage: { bytes } } });
  const all = [cluster('own', 60), cluster('other', 80)];
  const { cluster: cut, note } = withinQuota(
    all[0],
    { quotasOf: () => ({ storage }), clustersOf: () => all },
    100,
  );
  expect([cut.spec.storageLimit, note?.includes(`storage is ${storage}`)]).toEqual([
    storageLimit,
    storageLimit && true,
  ]);
});
