import { expect, it } from '@jest/globals';
import { lagsBehind } from './staleness';

const objects = (versions: Record<string, number>) =>
  Object.entries(versions).map(([uid, version]) => ({ metadata: { uid, resourceVersion: String(version) } }));

it.each([
  ['is the same', { a: 5 }, false],
  ['has a later change', { a: 11 }, false],
  ['has a later creation', { a: 5, b: 11 }, false],
  ['lacks a creation', {}, true],
  ['lacks a change', { a: 4 }, true],
  ['lacks a deletion', { a: 5, b: 9 }, true],
])("an informer's cache that %s", (_, watched, lags) => {
  expect(lagsBehind(objects(watched), { items: objects({ a: 5 }), resourceVersion: '10' })).toBe(lags);
});
