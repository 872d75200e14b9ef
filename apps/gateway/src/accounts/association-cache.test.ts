import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { Clock } from '@ebbtide/clock';
import { AssociationCache } from './association-cache';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const account = (spec = {}, status = {}): any => ({
  metadata: {},
  spec: { did: 'tenant', ...spec },
  status: { authorization: 'Valid', ...status },
});

function cacheWith(state: string) {
  const association = jest.fn(async () => ({ state }));
  const allowlist = { allows: (did: string) => did === 'tenant' };
  const cache = new AssociationCache({ association } as any, allowlist as any, new Clock());
  const list = async (of: any) => (await cache.refresh([of]), cache.of(of));
  return { association, list };
}

it.each([
  ['associated', { associated: true }, 300_000],
  ['needs-alias', {}, 300_000],
  ['needs-alias', { associated: true }, 10_000],
])('reads the state %s of an account with %j again after %d ms', async (state, spec, ms) => {
  const { association, list } = cacheWith(state);
  await list(account(spec));
  association.mockResolvedValue({ state: 'needs-endorsement' });
  jest.advanceTimersByTime(ms - 1);
  expect(await list(account(spec))).toBe(state);
  jest.advanceTimersByTime(1);
  expect(await list(account(spec))).toBe('needs-endorsement');
});

it('reads again at once when the endorsement changes, and calls a failed read unknown', async () => {
  const { association, list } = cacheWith('associated');
  expect(await list(account({}, { associated: true }))).toBe('associated');
  association.mockRejectedValue(new Error('The directory is away'));
  expect(await list(account())).toBe('unknown');
});

it('waits for a read that hangs only once, and does not report what is too old', async () => {
  const { association, list } = cacheWith('associated');
  await list(account());
  association.mockReturnValue(new Promise(() => undefined));
  jest.advanceTimersByTime(300_000);
  const first = list(account());
  await jest.advanceTimersByTimeAsync(2_000);
  expect(await first).toBe('associated');
  jest.advanceTimersByTime(300_000);
  expect(await list(account())).toBe('unknown');
  expect(association).toHaveBeenCalledTimes(2);
});

it.each([account({ suspended: true }), account({ did: 'removed' }), account({}, { authorization: 'None' })])(
  'looks nothing up for %j',
  async (barred) => {
    const { association, list } = cacheWith('associated');
    expect(await list(barred)).toBeUndefined();
    expect(association).not.toHaveBeenCalled();
  },
);
