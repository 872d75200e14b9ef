import { expect, it } from '@jest/globals';
import { describeScope, tokenRequestOf } from './tokens';

it.each<[Parameters<typeof tokenRequestOf>[1], string]>([
  [{ maxTtl: '1h' }, 'need --own-clusters'],
  [{ prefix: '' }, 'need --own-clusters'],
  [{ ownClusters: true }, 'needs --max-ttl'],
  [{ ownClusters: true, maxTtl: '1h', role: 'view' }, 'Give either'],
  [{ role: 'view' }, 'need each other'],
  [{ cluster: ['dev'] }, 'need each other'],
])('makes no token from the incomplete limits %j', (options, message) => {
  expect(() => tokenRequestOf('ci', options)).toThrow(message);
});

it('asks for the scope that the flags give', () => {
  expect(tokenRequestOf('ci', {})).toEqual({ name: 'ci' });
  expect(tokenRequestOf('ci', { cluster: ['a'], role: 'edit' })).toEqual({
    name: 'ci',
    clusters: ['a'],
    role: 'edit',
  });
  expect(tokenRequestOf('ci', { ownClusters: true, maxTtl: '2h' })).toEqual({
    name: 'ci',
    ownClusters: { maxTtl: '2h' },
  });
});

it('describes each kind of scope', () => {
  expect(describeScope(undefined)).toBe('all clusters');
  expect(describeScope({ role: 'view', clusters: ['a', 'b'] })).toBe('view in a, b');
  expect(describeScope({ role: 'admin', ownClusters: { prefix: 'ci-', maxTtl: '2h' } })).toBe(
    'own clusters ci-*, for at most 2h',
  );
});
