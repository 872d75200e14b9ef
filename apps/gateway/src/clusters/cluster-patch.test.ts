import { expect, it } from '@jest/globals';
import type { ClusterUpdate } from '@ebbtide/sdk';
import { patchOf } from './cluster-patch';

const EXPIRING = { ttl: '1h', expiresAt: '1970-01-01T01:00:00.000Z' };
const LASTING = { ttl: null, expiresAt: null };

function patch(spec: object, update: ClusterUpdate, labels = {}) {
  const cluster: any = { metadata: { name: 'a', labels }, spec, status: {} };
  return patchOf(cluster, update, { token: undefined, now: 60_000, offeredVersions: [] });
}

it.each([
  [EXPIRING, { hold: '0' }, { ...EXPIRING, protected: null }],
  [EXPIRING, { ttl: '1h' }, { ttl: '1h', expiresAt: '1970-01-01T01:01:00.000Z' }],
  [EXPIRING, { ttl: null, protected: true }, { ...LASTING, protected: true }],
  [{ protected: true }, { hold: '0' }, { ...LASTING, protected: true }],
  [{ protected: true }, { ttl: '59m', protected: false }, { expiresAt: EXPIRING.expiresAt, protected: null }],
])('changes %j by %j', (spec, update, expected) => {
  expect(patch(spec, update).spec).toMatchObject(expected);
});

it.each([
  [{}, { ttl: '1h', protected: true }, 'not both'],
  [EXPIRING, { protected: true }, '--ttl none'],
  [{ protected: true }, { ttl: '1h' }, '--no-protect'],
  [{ restoring: true }, { protected: true }, 'is being restored'],
])('refuses to change %j by %j', (spec, update, message) => {
  expect(() => patch(spec, update)).toThrow(message);
});

it('limits the labels that a cluster ends up with', () => {
  const full = Object.fromEntries(Array.from({ length: 32 }, (_, at) => [`k${at}`, '']));
  expect(() => patch({}, { labels: { more: '' } }, full)).toThrow('would have 33');
  expect(patch({}, { labels: { more: '', k0: null } }, full).metadata.labels).toEqual({ more: '', k0: null });
});
