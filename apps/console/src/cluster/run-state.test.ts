import { expect, it } from '@jest/globals';
import { failuresOf, workloadIn } from './run-state';

const instance = { id: 'i' };
const CLUSTERS = {
  awake: { instance },
  asleep: { reason: 'asleep' },
  hibernating: { reason: 'asleep', hibernation: {} },
  waking: { instance, hibernation: { wokenAt: 'now' } },
  off: { reason: 'off' },
};
const cluster = (name: keyof typeof CLUSTERS, workloads?: object): any => ({
  spec: { running: name !== 'off' },
  status: { ...CLUSTERS[name], workloads },
});
const workload = (health: string, state: string, name = 'web'): any => ({
  name,
  health,
  state,
  ready: health === 'running' ? 1 : 0,
});

it.each([
  ['awake', true, 'running', 'Running', '1 Running'],
  ['awake', false, 'running', 'Running', '1 Unknown'],
  ['hibernating', false, 'running', 'Running', '0 Hibernating'],
  ['hibernating', false, 'starting', 'Pending', '0 Hibernating'],
  ['hibernating', false, 'failed', 'Failed', '0 Failed'],
  ['hibernating', false, 'idle', 'Scheduled', '0 Scheduled'],
  ['waking', true, 'starting', 'Pending', '0 Waking'],
  ['asleep', false, 'failing', 'Unschedulable', '0 Unschedulable'],
  ['asleep', false, 'running', 'Running', '0 Stopped'],
  ['off', false, 'running', 'Running', '0 Stopped'],
  ['off', false, 'idle', 'Scheduled', '0 Stopped'],
  ['off', false, 'idle', 'Completed', '0 Completed'],
] as const)(
  'in a cluster that is %s (current: %s), shows %s %s as %s',
  (name, isCurrent, health, seen, expected) => {
    const { ready, state } = workloadIn(cluster(name), workload(health, seen), isCurrent);
    expect(`${ready} ${state}`).toBe(expected);
  },
);

it('names the first failures, and counts the others', () => {
  const items = ['a', 'b', 'c', 'd'].map((name) => workload('failing', 'Error', name));
  expect([
    failuresOf(cluster('awake', { items: [items[0], workload('running', 'Running')] })),
    failuresOf(cluster('awake', { items })),
    failuresOf(cluster('awake', { items, more: 9 })),
    failuresOf(cluster('hibernating', { items })),
    failuresOf(cluster('asleep')),
  ]).toEqual([
    'a: Error',
    'a: Error, b: Error, c: Error, and 1 more',
    'a: Error, b: Error, c: Error, and at least 1 more',
    undefined,
    undefined,
  ]);
});
