import { describe, expect, it } from '@jest/globals';
import type { Cluster, Explanation, NodeClaim } from '@ebbtide/sdk';
import { COLUMNS } from './cluster-columns';
import { explanationText } from './explain';
import { hasHibernated } from './hibernation';
import { problemsText } from './urls';

const [BEFORE, AFTER] = ['2026-01-01T00:00:00Z', '2026-01-01T00:01:00Z'];
const hibernation = { since: BEFORE, nodes: [], after: 1 };
const asleep = { phase: 'Unavailable', reason: 'asleep', asleepSince: BEFORE };
const cluster = (status: object, spec = {}, metadata = {}) =>
  ({
    metadata: { name: 'dev', uid: 'a', ...metadata },
    spec: { running: true, ...spec },
    status: { phase: 'Ready', ...status },
  }) as Cluster;

describe('waiting for a hibernation', () => {
  const check = (now: Cluster, teardown = 'Done', never = false) =>
    hasHibernated(
      {
        listNodes: async () => [{ status: { teardown } } as NodeClaim],
        explain: async () => ({ sleep: { asleep: false, never } }) as Explanation,
      },
      now,
      cluster({ hibernation }),
    );

  it('ends when the control plane sleeps, also if it already did', async () => {
    expect(await check(cluster({ hibernation }))).toBe(false);
    expect(await check(cluster({ hibernation }, { sleepAfter: '1h' }))).toBe(false);
    expect(await check(cluster({ ...asleep, hibernation }))).toBe(true);
    expect(await check(cluster(asleep))).toBe(true);
  });

  it('ends with the last node if the control plane never sleeps', async () => {
    const never = cluster({ hibernation }, { sleepAfter: 'never' });
    expect([await check(never, 'Pending'), await check(never)]).toEqual([false, true]);
    expect(await check(cluster({ hibernation }), 'Done', true)).toBe(true);
  });

  it.each([
    [{ ...asleep, hibernation: { ...hibernation, wokenAt: AFTER } }],
    [{ hibernation: { ...hibernation, wokenAt: AFTER } }],
    [{}],
  ])('fails with the cause if the cluster is woken (case %#)', async (status) => {
    const wakes = [{ at: AFTER, cause: 'Ingress', detail: 'A request for /.' }];
    await expect(check(cluster({ ...status, wakes }))).rejects.toThrow('woken again. A request for /.');
  });

  it('fails if the cluster is switched off or replaced', async () => {
    await expect(check(cluster({ hibernation }, { running: false }))).rejects.toThrow('switched off');
    await expect(check(cluster(asleep, {}, { uid: 'b' }))).rejects.toThrow('was deleted');
  });
});

it.each([
  [cluster({ hibernation }), 'Ready (hibernating)'],
  [cluster({ ...asleep, hibernation }), 'Unavailable (hibernating)'],
  [
    cluster({ phase: 'Initializing', hibernation: { ...hibernation, wokenAt: AFTER } }),
    'Initializing (waking)',
  ],
  [
    cluster({ ...asleep, reason: 'quota', hibernation: { ...hibernation, wokenAt: AFTER } }),
    'Unavailable (quota)',
  ],
  [cluster({ ...asleep, reason: 'off', hibernation }, { running: false }), 'Unavailable (off)'],
  [cluster(asleep), 'Unavailable (asleep)'],
])('shows the phase of case %# as it is', (each, phase) => {
  expect(COLUMNS['PHASE']!(each)).toBe(phase);
});

describe('the explanation', () => {
  const limits = { nodes: 0, maxNodes: 10, pricePerHour: 0 };
  const text = (report: Explanation['hibernation']) =>
    explanationText({ pods: [], nodes: [], limits, hibernation: report }, Date.parse(BEFORE));

  it.each(['hibernating', 'waking'] as const)('does not say that no pod waits while %s', (state) => {
    expect(text({ state, use: [] })).not.toContain('No pod waits');
    expect(text({ state, use: [] })).toContain(`The cluster is ${state}`);
  });

  it('says what counts as use, when the cluster hibernates, and what would save money', () => {
    expect(text({ state: 'awake', use: ['It had traffic.'], at: AFTER })).toContain(
      'Hibernation is on:\n  In use: It had traffic.\n  Next, in 60s: It hibernates, unless it is used.\n',
    );
    expect(text({ state: 'off', use: [], suggestion: 'Set it.' })).toContain(
      'Hibernation is off:\n  Nothing counts as use now.\n  Hint: Set it.\n',
    );
  });
});

it("prints an address's problems, and no terminal escape", () => {
  const about = { kind: 'Ingress', namespace: 'default', name: 'web' } as const;
  const urls = [
    { ...about, url: 'https://a', problems: [] },
    { ...about, url: 'https://b', problems: ['No \x1b[2JService.'] },
  ];
  expect(problemsText(urls)).toBe('\nProblems of https://b:\n  No  [2JService.\n');
});
