import { expect, it } from '@jest/globals';
import { pathOfUpdated, type ResourceAttributes } from './review';

const patch = { verb: 'patch', version: 'v1', resource: 'pods', namespace: 'a', name: 'b' };

it.each<[ResourceAttributes, string]>([
  [{}, '/api/v1/namespaces/a/pods/b'],
  [{ resource: 'namespaces', name: 'a' }, '/api/v1/namespaces/a'],
  [{ group: 'x.io', namespace: undefined, name: 'b?c' }, '/apis/x.io/v1/pods/b%3Fc'],
])('finds the object of a patch with %j', (change, path) => {
  expect(pathOfUpdated({ ...patch, ...change })).toBe(path);
});

it.each<ResourceAttributes>([
  { verb: 'create' },
  { name: undefined },
  { name: '..' },
  { name: 'b/log' },
  { name: 7 },
  { resource: 'watch', namespace: '' },
])('reads nothing for a review with %j', (change) => {
  expect(pathOfUpdated({ ...patch, ...change })).toBeUndefined();
});
