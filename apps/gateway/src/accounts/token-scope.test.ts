import { readFileSync } from 'node:fs';
import { accountSpec, NAME_PATTERN, type Account, type Cluster, type NarrowToken } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { filterFor } from '../console/account-streams';
import { asStored, scopeOf, unexpiredTokens } from './account-tokens';
import {
  admitLifetimeChange,
  admitNewCluster,
  grantFor,
  requireAccess,
  visibleTo,
  type Lifetime,
} from './token-scope';

const account: Account = JSON.parse(
  readFileSync(new URL('../../fixtures/narrow-tokens-1.json', import.meta.url), 'utf8'),
);
const [deploy, ci] = account.spec.narrowTokens as [NarrowToken, NarrowToken];
const [NOW, HOUR] = [Date.parse('2026-02-01T00:00:00Z'), 3_600_000];

function clusterOf(name: string, ...tokens: NarrowToken[]): Cluster {
  return {
    metadata: { name, creationTimestamp: new Date(NOW).toISOString() },
    spec: { id: name, grants: [{ name: 'owner', id: 'owner', role: 'admin' }, ...tokens.map(grantFor)] },
    status: {},
  } as Cluster;
}

const lasting = (hours: number): Lifetime => ({ expiresAt: NOW + hours * HOUR, isProtected: false });
const FOR_EVER: Lifetime = { expiresAt: undefined, isProtected: false };
const PROTECTED: Lifetime = { expiresAt: undefined, isProtected: true };

it('reads the stored tokens, and writes no narrow one where a version without scopes would find it', () => {
  expect(accountSpec.parse(account.spec)).toEqual(account.spec);
  const { tokens, narrowTokens } = account.spec;
  expect(asStored(unexpiredTokens(account, NOW))).toEqual({ tokens, narrowTokens });
});

it.each([
  [{ role: 'view' }, 'needs both'],
  [{ clusters: ['a'] }, 'needs both'],
  [{ clusters: ['a'], role: 'view', ownClusters: { maxTtl: '1h' } }, 'either'],
])('refuses the scope %j', (request, message) => {
  expect(() => scopeOf({ name: 'ci', ...(request as object) })).toThrow(message);
});

it('gives a token with the longest name a valid grant that ends with it', () => {
  expect(grantFor({ ...ci, name: 'a'.repeat(63) })).toMatchObject({
    name: expect.stringMatching(NAME_PATTERN),
    expiresAt: ci.expiresAt,
  });
});

describe('a token for named clusters', () => {
  it('does not reach a new cluster under the same name', () => {
    expect(() => requireAccess(deploy, clusterOf('web'), 'view')).toThrow('You have no cluster web.');
  });

  it('does what its role allows, and no more', () => {
    const web = clusterOf('web', deploy);
    for (const need of ['view', 'edit'] as const)
      expect(() => requireAccess(deploy, web, need)).not.toThrow();
    expect(() => requireAccess(deploy, web, 'admin')).toThrow('has the role edit in cluster web');
    expect(() => requireAccess(deploy, web, 'creator')).toThrow('only to a cluster that it created');
  });

  it('creates no cluster, and changes no lifetime', () => {
    const web = clusterOf('web', deploy);
    expect(() => admitNewCluster(deploy, 'web', lasting(1), NOW)).toThrow('may not create');
    expect(() => admitLifetimeChange(deploy, web, [FOR_EVER, lasting(1)])).toThrow('that it created');
    expect(() => admitLifetimeChange(deploy, web, [PROTECTED, FOR_EVER])).toThrow('that it created');
    expect(() => admitLifetimeChange(deploy, web, [PROTECTED, PROTECTED])).not.toThrow();
  });

  it("lists neither other clusters nor others' grants", () => {
    const listed = visibleTo(deploy, [clusterOf('web', deploy, ci), clusterOf('prod', ci)]);
    expect(listed.map(({ metadata, spec }) => [metadata.name, spec.grants])).toEqual([
      ['web', [grantFor(deploy)]],
    ]);
  });

  it('is streamed only the changes of its clusters, until it loses them', () => {
    const filter = filterFor(deploy);
    const types = (...changes: Parameters<typeof filter>[0][]): unknown[] =>
      changes.map((change) => filter(change)?.type);
    expect(
      types(
        { type: 'cluster', cluster: clusterOf('prod') },
        { type: 'claims', id: 'prod' },
        { type: 'gone', id: 'prod' },
        { type: 'installation' },
      ),
    ).toEqual([undefined, undefined, undefined, undefined]);
    expect(
      types(
        { type: 'cluster', cluster: clusterOf('web', deploy) },
        { type: 'claims', id: 'web' },
        { type: 'cluster', cluster: clusterOf('web') },
        { type: 'claims', id: 'web' },
      ),
    ).toEqual(['cluster', 'claims', 'gone', undefined]);
  });
});

describe('a token for its own clusters', () => {
  it('gets a grant in a cluster that it creates within its limits', () => {
    expect(admitNewCluster(ci, 'ci-1', lasting(2), NOW)).toEqual([grantFor(ci)]);
    expect(admitNewCluster(undefined, 'prod', PROTECTED, NOW)).toEqual([]);
  });

  it.each([
    ['prod', lasting(1), 'names start with ci-'],
    ['ci-1', FOR_EVER, 'at most 2h'],
    ['ci-1', lasting(2.001), 'at most 2h'],
    ['ci-1', PROTECTED, 'may not protect'],
  ])('may not create %s with %j', (name, lifetime, message) => {
    expect(() => admitNewCluster(ci, name, lifetime, NOW)).toThrow(message);
  });

  it.each([
    [lasting(1), lasting(2.001), 'at most 2h'],
    [lasting(1), FOR_EVER, 'at most 2h'],
    [lasting(1), PROTECTED, 'may not protect'],
    [PROTECTED, lasting(1), 'may not lift'],
  ])('may not change %j to %j', (before, after, message) => {
    expect(() => admitLifetimeChange(ci, clusterOf('ci-1', ci), [before, after])).toThrow(message);
  });

  it('moves a TTL within its limit, and may keep a longer one that the owner set', () => {
    const cluster = clusterOf('ci-1', ci);
    expect(() => admitLifetimeChange(ci, cluster, [lasting(1), lasting(2)])).not.toThrow();
    expect(() => admitLifetimeChange(ci, cluster, [lasting(9), lasting(9)])).not.toThrow();
  });
});
