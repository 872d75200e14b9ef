import { MAX_TOKENS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { AccountAllowlist, verdictOn } from './account-allowlist';
import { withToken } from './account-tokens';

it.each([
  [[true], 'in'],
  [[true, false], 'out'],
  [[true, 'unread'], 'in'],
  [[undefined], 'out'],
  [[undefined, 'unread'], 'unknown'],
  [[], 'out'],
])('takes the opinions %j for %s', (said, verdict) => {
  const opinions = said.map((each) =>
    each === 'unread' ? undefined : new Map(each === undefined ? [] : [['did', each as boolean]]),
  );
  expect(verdictOn('did', opinions)).toBe(verdict);
});

it.each([
  // The admission setting, the account, the decision in its Account, and the result.
  ['listed', 'stranger', undefined, 'none', false],
  ['listed', 'stranger', true, 'admitted', true],
  ['listed', 'listed', undefined, 'listed', true],
  ['listed', 'listed', false, 'removed', false],
  ['listed', 'operator', false, 'operator', true],
  ['open', 'stranger', undefined, 'open', true],
  ['open', 'stranger', false, 'removed', false],
  ['vouched', 'stranger', undefined, 'unknown', true],
  ['vouched', 'stranger', true, 'admitted', true],
  ['vouched', 'stranger', false, 'removed', false],
])('with %s, the account %s with admitted: %s is %s', (admission, did, admitted, expected, allows) => {
  const settings = { admission, operator: 'operator', accounts: ['listed'] };
  const parts: unknown[] = [settings, { get: () => ({ spec: { did, admitted } }) }];
  const allowlist = new AccountAllowlist(...(parts as ConstructorParameters<typeof AccountAllowlist>));
  expect([allowlist.admissionOf(did), allowlist.allows(did)]).toEqual([expected, allows]);
});

it('ends the oldest sign-in to make room, and never a named token', () => {
  const token = (id: string, name?: string): any => ({ id, name });
  const full = Array.from({ length: MAX_TOKENS }, (_, n) => [
    token(`n${n}`, `ci-${n}`),
    token(`s${n}`),
  ]).flat();
  expect(withToken(full, token('new'))).toEqual([...full.filter(({ id }) => id !== 's0'), token('new')]);
  expect(() => withToken(full, token('new', 'more'))).toThrow('at most 50 named tokens');
  expect(() => withToken(full.slice(0, 2), token('new', 'ci-0'))).toThrow('already have a token named ci-0');
});
