import type { Domain, DomainStatus } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { recordNameOf, verdictsOf } from './ownership';

/** The cluster `a2` belongs to account `a`, and asked for the host on day 2. */
function domain(name: string, phase: DomainStatus['phase']) {
  return {
    metadata: { name, creationTimestamp: `2030-01-0${name[1]}T00:00:00Z` },
    spec: { host: 'shop.test', account: name[0], cluster: { name } },
    status: { phase },
  } as Domain;
}

function verdicts(phases: Record<string, DomainStatus['phase']>, records: string[] | undefined) {
  const domains = Object.entries(phases).map(([name, phase]) => domain(name, phase));
  return [
    ...verdictsOf(
      domains,
      (account) => `token-${account}`,
      records,
      () => true,
    ).values(),
  ];
}

it.each<[string, Record<string, DomainStatus['phase']>, string[] | undefined, string[]]>([
  ['is not routed without a record', { a1: 'Pending' }, [], ['Unverified']],
  ['is not routed by a record that only contains the token', { a1: 'Pending' }, ['token-ab'], ['Unverified']],
  ['is routed by its token among other records', { a1: 'Unverified' }, ['v=spf1', 'token-a'], ['Routed']],
  ['is dropped with its record', { a1: 'Routed' }, [], ['Unverified']],
  ['goes to the first that asked', { a2: 'Unverified', a1: 'Unverified' }, ['token-a'], ['Taken', 'Routed']],
  ['stays with its holder against a copy', { a1: 'Routed', a2: 'Pending' }, ['token-a'], ['Routed', 'Taken']],
  [
    'stays with its holder against an older request',
    { b1: 'Unverified', a2: 'Routed' },
    ['token-a', 'token-b'],
    ['Taken', 'Routed'],
  ],
  [
    'is not blocked by an older request without a token',
    { b1: 'Unverified', a2: 'Pending' },
    ['token-a'],
    ['Unverified', 'Routed'],
  ],
  ["is not given away by a deleted cluster's record", { b1: 'Pending' }, ['token-a'], ['Unverified']],
  [
    'follows the token to another account',
    { a1: 'Routed', b2: 'Unverified' },
    ['token-b'],
    ['Unverified', 'Routed'],
  ],
  [
    'stays as it is while the DNS fails',
    { a1: 'Routed', a2: 'Taken', b3: 'Pending' },
    undefined,
    ['Routed', 'Taken', 'Unverified'],
  ],
  ['goes to nobody while the DNS fails', { a2: 'Taken' }, undefined, ['Taken']],
])('a host %s', (_, phases, records, expected) => {
  expect(verdicts(phases, records).map(({ phase }) => phase)).toEqual(expected);
});

it('says whose cluster holds a host without naming it, and gives each account its own token', () => {
  const [, copy, other, third] = verdicts({ a1: 'Routed', a2: 'Pending', b3: 'Pending', c4: 'Pending' }, [
    'token-a',
    'token-b',
  ]);
  expect(copy!.message).toContain('Another of your clusters had it first');
  expect(copy!.message).not.toContain('a1');
  expect(other!.message).toContain("Another account's cluster");
  expect(other!.message).not.toContain('a1');
  expect(third!.message).toMatch(/^The host shop\.test .*: _ebbtide\.shop\.test\. TXT "token-c"$/);
});

it('says so when the DNS gave no answer', () => {
  expect(verdicts({ a1: 'Pending' }, undefined)[0]!.message).toMatch(/^The DNS gave no answer.*"token-a"$/);
});

it('looks for the token of a wildcard host at the name above it', () => {
  expect(recordNameOf('*.shop.test')).toBe('_ebbtide.shop.test');
});

it('keeps the host from a restored copy while the original exists, even if that no longer asks', () => {
  const [original, copy] = [domain('a1', 'Routed'), domain('a2', 'Pending')];
  const decide = (domains: Domain[], exists: boolean, records = ['token-a']) =>
    verdictsOf(
      domains,
      () => 'token-a',
      records,
      () => exists,
    ).get(copy)!;
  copy.spec.restored = true;
  copy.status = decide([original, copy], true);
  expect(copy.status).toMatchObject({ phase: 'Taken', original: { name: 'a1' } });
  expect(decide([copy], true)).toEqual(copy.status);

  copy.status = decide([copy], true, []);
  expect([copy.status.phase, decide([copy], true).phase]).toEqual(['Unverified', 'Taken']);
  expect(decide([copy], false)).toEqual({ phase: 'Routed' });
  copy.spec.restored = undefined;
  expect(decide([copy], true)).toEqual({ phase: 'Routed' });
});
