import { MAX_GRANTS, type Cluster, type Grant } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { grantNamed, reportOf, withGrant, withoutGrant } from './grants';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const owner: Grant = { name: 'owner', id: 'a', role: 'admin' };
const viewer: Grant = { name: 'viewer', id: 'b', role: 'view', expiresAt: '2030-01-01T00:00:01Z' };
const expired: Grant = { name: 'old', id: 'c', role: 'edit', expiresAt: '2030-01-01T00:00:00Z' };
const having = (...grants: Grant[]) => ({ metadata: { name: 'dev' }, spec: { grants } }) as Cluster;
const newId = expect.stringMatching(/^[0-9a-f]{20}$/);

describe('asking for a grant', () => {
  it('creates the owner grant again after it was revoked', () => {
    expect(withGrant(having(viewer), {}, NOW)).toEqual([viewer, { ...owner, id: newId }]);
  });

  it.each([{}, { role: 'admin' }, { name: 'viewer' }] as const)(
    'changes nothing for %j, which already exists',
    (request) => expect(withGrant(having(owner, viewer, expired), request, NOW)).toBeUndefined(),
  );

  it.each([
    { name: 'viewer', role: 'admin' },
    { name: 'viewer', ttl: '1h' },
    { name: 'viewer', role: 'view' },
    { name: 'owner', role: 'view' },
  ] as const)('neither widens nor narrows what others hold, for %j', (request) => {
    expect(() => withGrant(having(owner, viewer), request, NOW)).toThrow(
      /revoke it first or pick another name/,
    );
  });

  it.each([{ role: 'view' }, { ttl: '1h' }] as const)(
    'wants a name with %j, owner or no owner',
    (request) => {
      for (const cluster of [having(owner), having()])
        expect(() => withGrant(cluster, request, NOW)).toThrow(/needs a name/);
    },
  );

  it("gives a grant that reuses an expired grant's name a new id, role and lifetime", () => {
    expect(withGrant(having(expired, owner), { name: 'old', ttl: '90m' }, NOW)).toEqual([
      owner,
      { name: 'old', id: newId, role: 'admin', expiresAt: '2030-01-01T01:30:00.000Z' },
    ]);
  });

  it('has a limit, to which expired grants do not count', () => {
    const many = Array.from({ length: MAX_GRANTS - 1 }, (_, index) => ({ ...owner, name: `g${index}` }));
    expect(withGrant(having(...many, expired), { name: 'last' }, NOW)).toHaveLength(MAX_GRANTS);
    expect(() => withGrant(having(...many, owner), { name: 'last' }, NOW)).toThrow(/at most 100 grants/);
  });
});

it('prunes expired grants with the one that is revoked', () => {
  expect(withoutGrant(having(owner, viewer, expired), 'owner', NOW)).toEqual([viewer]);
});

it('reports a grant as expired from the moment of its end', () => {
  const cluster = having(owner, viewer, expired);
  expect(cluster.spec.grants.map((grant) => reportOf(cluster, grant, NOW).expired)).toEqual([
    false,
    false,
    true,
  ]);
  expect(() => grantNamed(cluster, 'absent')).toThrow('Cluster dev has no grant absent.');
});
