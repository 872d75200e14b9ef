import { describe, expect, it } from '@jest/globals';
import type { Cluster } from '@ebbtide/sdk';
import { off, ready, rotated, upgraded } from './goals';

const cluster = (status: object, spec = {}, metadata = {}) =>
  ({
    metadata: { name: 'dev', generation: 3, ...metadata },
    spec: { running: true, ...spec },
    status: { phase: 'Unavailable', ...status },
  }) as Cluster;
const readyAt = (observedGeneration: number) =>
  cluster({ phase: 'Ready', conditions: [{ type: 'TenantBootstrapped', observedGeneration }] });
const asleep = (asleepSince: string) => cluster({ reason: 'asleep', asleepSince });

describe('waiting for Ready', () => {
  it('takes no status that is older than the change', () => {
    expect([2, 3].map((generation) => ready(readyAt(generation), readyAt(2)))).toEqual([false, true]);
  });

  it('waits through the sleep that was ended, but not through the next', () => {
    expect(['first', 'next'].map((since) => ready(asleep(since), asleep('first')))).toEqual([false, true]);
  });

  it.each([
    [cluster({ reason: 'off' }, { running: false }), /is off/],
    [cluster({ phase: 'Draining', message: 'It is held.' }), /is Draining. It is held/],
    [cluster({}, {}, { deletionTimestamp: 'now' }), /being deleted/],
  ])('ends when it never will be (case %#)', (now, message) => {
    expect(() => ready(now, readyAt(3))).toThrow(message);
  });
});

it('does not take asleep for off, and stops waiting if someone switches it on', () => {
  const down = (reason: string) => cluster({ reason }, { running: false });
  expect(['asleep', 'off'].map((reason) => off(down(reason), down('asleep')))).toEqual([false, true]);
  expect(() => off(readyAt(3), down('asleep'))).toThrow(/switched on again/);
});

describe('waiting for an upgrade', () => {
  const wanting = (status: object) => cluster({ version: '1.32', ...status }, { version: '1.33' });

  it('ends only when the new version serves', () => {
    const states = [
      { phase: 'Ready' },
      { reason: 'asleep' },
      { version: '1.33' },
      { version: '1.33', phase: 'Ready' },
    ];
    expect(states.map((status) => upgraded(wanting(status), wanting({})))).toEqual([
      false,
      false,
      false,
      true,
    ]);
  });

  it('fails with the cause', () => {
    const conditions = [{ type: 'Upgraded', message: 'The disk is full.' }];
    const failed = wanting({ phase: 'Ready', upgrade: { to: '1.33', step: 'Failed' }, conditions });
    expect(() => upgraded(failed, wanting({}))).toThrow('could not be upgraded to 1.33. The disk is full.');
  });
});

it('waits for the rotation that was asked for', () => {
  const at = (caGeneration: number) => cluster({ caGeneration }, { caGeneration: 2 });
  expect([1, 2].map((done) => rotated(at(done), at(1)))).toEqual([false, true]);
});
