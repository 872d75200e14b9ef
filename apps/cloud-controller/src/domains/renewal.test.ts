import { AcmeError, nextFailure } from '@ebbtide/acme';
import type { Domain } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { orderAt } from './renewal';

const DAY_MS = 86_400_000;
const day = (number: number) => new Date(number * DAY_MS).toISOString();
const valid = (from: number, to: number) => ({
  certificate: { digest: '', notBefore: day(from), notAfter: day(to) },
});
const domain = (spec: object, status: object) =>
  ({ spec: { host: 'shop.test', ...spec }, status: { phase: 'Routed', ...status } }) as Domain;

it.each([
  ['at once for a routed host that has none', {}, {}, 0],
  ['never for a host that is not verified', {}, { phase: 'Unverified' }, Infinity],
  ['never for a host that another cluster has', {}, { phase: 'Taken' }, Infinity],
  ['never for a wildcard host', { host: '*.shop.test' }, {}, Infinity],
  ['when a third of its life is left', {}, valid(10, 100), 70],
  ["three days before the tenant's own expires", valid(0, 365), valid(10, 100), 362],
  ["after a short one of the tenant's own was due for renewal", valid(0, 6), {}, 5],
  ['no sooner than a failure allows', {}, { ...valid(10, 100), acmeFailure: { retryAt: day(71) } }, 71],
])('a certificate is ordered %s', (_, spec, status, expected) => {
  expect(orderAt(domain(spec, status)) / DAY_MS).toBe(expected);
});

it.each([
  ['refused', 0, 0, 150],
  ['refused', 2, 0, 600],
  ['refused', 5_000, 0, 21_600],
  ['unavailable', 0, 0, 5],
  ['unavailable', 0, 86_400, 86_400],
  ['unavailable', 3, 1, 40],
] as const)(
  'an order that is %s after %i failures, with Retry-After %i, is retried in %i s',
  (kind, count, retryAfter, seconds) => {
    const failure = nextFailure({ count } as never, new AcmeError('No', kind, retryAfter * 1_000), 0);
    expect(failure).toEqual({
      count: count + 1,
      message: 'No.',
      retryAt: new Date(seconds * 1_000).toISOString(),
    });
  },
);

it('makes at most five refused orders for a host in its first hour', () => {
  const times = [0];
  for (let count = 0; count < 5; count++)
    times.push(
      Date.parse(nextFailure({ count } as never, new AcmeError('', 'refused'), times.at(-1)!).retryAt),
    );
  expect(times.filter((at) => at <= 3_600_000)).toHaveLength(5);
});
