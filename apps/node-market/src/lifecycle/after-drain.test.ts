import { UNMOUNT_LIMIT_MS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { afterDrain } from './after-drain';

const at = (ms: number) => new Date(ms).toISOString();
const after = (mode: string, is: any, now = 0) =>
  afterDrain(
    { metadata: {}, status: { phase: 'Draining', drain: { mode, since: at(0) } } } as any,
    { is, reason: 'why' },
    now,
  );

it('starts the teardown of an empty node', () => {
  expect(after('Evict', 'empty').status.teardown).toBe('Started');
});

it('puts a node that took work back in service, free to go again', () => {
  expect(after('IfEmpty', 'busy')).toEqual({ status: { phase: 'Running' } });
});

it('pauses also for an idle node whose helper could not be evicted', () => {
  expect(after('IfEmpty', 'kept').status.kept).toEqual({ reason: 'why', until: at(300_000) });
  expect(after('IfEmpty', 'waiting', 600_000).status.kept?.until).toBe(at(900_000));
});

it('waits ten minutes for evictions, and then pauses with the reason', () => {
  expect(after('Evict', 'waiting', 599_999)).toMatchObject({ status: { phase: 'Draining' }, until: 600_999 });
  expect(after('Evict', 'waiting', 600_000)).toEqual({
    status: { phase: 'Running', kept: { reason: 'why', until: at(900_000) } },
  });
  expect(after('Deadline', 'waiting', 600_000).status.phase).toBe('Draining');
});

it('waits for an unmount from when that began, and then tears the node down all the same', () => {
  const { status, until } = after('Evict', 'unmounting', 590_000);
  expect([status.teardown, status.drain?.unmountingSince, until]).toEqual([undefined, at(590_000), 591_000]);
  const later = (ms: number) =>
    afterDrain({ metadata: {}, status } as any, { is: 'unmounting' }, 590_000 + ms).status;
  expect(later(UNMOUNT_LIMIT_MS - 1)).toEqual(status);
  expect(later(UNMOUNT_LIMIT_MS).teardown).toBe('Started');
});

it.each(['waiting', 'stopping-daemons'] as const)('ends a forced drain at the limit while it is %s', (is) => {
  const { status } = after('Force', is);
  const later = (ms: number) => afterDrain({ metadata: {}, status } as any, { is, reason: 'why' }, ms).status;
  expect([UNMOUNT_LIMIT_MS - 1, UNMOUNT_LIMIT_MS].map((ms) => later(ms).teardown)).toEqual([
    undefined,
    'Started',
  ]);
});

it("tears a hibernating cluster's node down after ten minutes, instead of keeping it", () => {
  expect(after('Hibernate', 'waiting', 599_999).status.teardown).toBeUndefined();
  expect(after('Hibernate', 'waiting', 600_000).status.teardown).toBe('Started');
});
