import { Clock } from '@ebbtide/clock';
import { ANNOTATIONS, type Cluster } from '@ebbtide/sdk';
import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { intervalOf, isDue, isRequested } from './due';
import { BackupSchedule } from './schedule';

const HOUR = 3_600_000;
const at = (hours: number) => new Date(hours * HOUR).toISOString();
const cluster = (spec: object = {}, status: object = {}, metadata: object = {}) =>
  ({
    metadata: { name: 'a', creationTimestamp: at(0), generation: 1, ...metadata },
    spec: { id: 'a', running: true, ...spec },
    status: { phase: 'Ready', ...status },
  }) as Cluster;

describe('a backup is due', () => {
  it("by the cluster's schedule, or else by the installation's", () => {
    const specs = [{}, { backups: { every: '2h' } }, { backups: { every: '0' } }, { restoring: true }];
    expect(specs.map((spec) => intervalOf(cluster(spec), HOUR))).toEqual([
      HOUR,
      2 * HOUR,
      undefined,
      undefined,
    ]);
  });

  it('one interval after the last, or after the creation', () => {
    expect([0.9, 1].map((now) => isDue(cluster(), HOUR, undefined, now * HOUR))).toEqual([false, true]);
    expect([5.9, 6].map((now) => isDue(cluster(), HOUR, 5 * HOUR, now * HOUR))).toEqual([false, true]);
  });

  it.each([
    ['with no backup yet', undefined, 3, true],
    ['after an older backup', 2, 3, true],
    ['only once', 3, 9, false],
    ['not before the time of the request', 2, 2.5, false],
    ['not within a minute of the last backup', 2.99, 3, false],
    ['a minute after the last backup', 2.99, 3.01, true],
  ])('on request, %s', (_, last, now, expected) => {
    const requested = cluster({}, {}, { annotations: { [ANNOTATIONS.backupRequestedAt]: at(3) } });
    expect(isRequested(requested, last && last * HOUR, now * HOUR)).toBe(expected);
    expect(isRequested(cluster(), last && last * HOUR, now * HOUR)).toBe(false);
  });

  it('once after a cluster falls asleep, and then no more', () => {
    const asleep = cluster({}, { reason: 'asleep', asleepSince: at(3) });
    expect([undefined, 2 * HOUR, 4 * HOUR].map((last) => isDue(asleep, HOUR, last, 9 * HOUR))).toEqual([
      true,
      true,
      false,
    ]);
  });

  it('again when a secret is written in its sleep', () => {
    const asleep = cluster({}, { reason: 'asleep', asleepSince: at(3), secretsWrittenAt: at(5) });
    expect([4, 6].map((last) => isDue(asleep, HOUR, last * HOUR, 9 * HOUR))).toEqual([true, false]);
  });

  it('once after a cluster is switched off, and again if it was on in between', () => {
    const conditions = [{ type: 'BackedUp', reason: 'StoredWhileOff', observedGeneration: 2 }];
    const off = (generation: number) =>
      cluster({ running: false }, { reason: 'off', conditions }, { generation });
    expect([2, 4].map((generation) => isDue(off(generation), HOUR, HOUR, 9 * HOUR))).toEqual([false, true]);
  });
});

it("continues after one cluster's failure, reports it, and skips clusters that it does not manage", async () => {
  const clusters = ['broken', 'foreign', 'sound'].map((name) => cluster({ id: name }, {}, { name }));
  const [taken, reported]: [string[], string[]] = [[], []];
  const hosting = {
    clusters: { list: () => clusters, observe: () => undefined },
    cluster: (id: string) => clusters.find(({ spec }) => spec.id === id),
    manages: ({ name }: { name: string }) => name !== 'foreign',
    api: {
      apply: (_: unknown, { metadata, status }: Cluster) =>
        reported.push(`${metadata.name} ${status.conditions![0]!.status}`),
    },
  };
  const backups = {
    list: () => Promise.resolve([]),
    take: ({ spec }: Cluster) => {
      taken.push(spec.id);
      return spec.id === 'broken' ? Promise.reject(new Error('The disk is full.')) : Promise.resolve('name');
    },
  };
  const log = { warn: () => undefined };
  const schedule = new BackupSchedule(
    { backupEveryMs: HOUR } as never,
    hosting as never,
    backups as never,
    log as never,
    { ofCluster: () => [] } as never,
    new Clock(),
  );
  await schedule.backUpDueClusters();
  await schedule.backUpDueClusters();
  expect([taken, reported]).toEqual([
    ['broken', 'sound'],
    ['broken False', 'sound True'],
  ]);
});

describe('a backup with volumes that takes long', () => {
  afterEach(() => void jest.useRealTimers());

  /** A cluster's first letter is its account. Unless its name ends in `plain`, it has a volume and waits for `finish`. */
  function setUp(...names: string[]) {
    jest.useFakeTimers({ now: 2 * HOUR });
    const clusters = names.map((id) => cluster({ id, account: id[0] }));
    const [taken, finish] = [[] as string[], new Map<string, (name: string) => void>()];
    const hosting = {
      clusters: { list: () => clusters, observe: () => undefined },
      cluster: (id: string) => clusters.find(({ spec }) => spec.id === id),
      manages: () => true,
      api: { apply: () => undefined },
    };
    const take = async ({ spec: { id } }: Cluster) => {
      taken.push(id);
      return id.endsWith('plain') ? 'name' : new Promise((resolve) => finish.set(id, resolve));
    };
    const schedule = new BackupSchedule(
      { backupEveryMs: HOUR } as never,
      hosting as never,
      { list: async () => [], take } as never,
      { warn: () => undefined } as never,
      { ofCluster: (id: string) => (id.endsWith('plain') ? [] : [{ status: { created: true } }]) } as never,
      new Clock(),
    );
    const backUpDueClusters = async () => {
      await jest.runAllTimersAsync();
      void schedule.backUpDueClusters();
      await jest.runAllTimersAsync();
      return taken.splice(0);
    };
    return { backUpDueClusters, finish };
  }

  it("holds back only its own account's other volumes, and is not begun twice", async () => {
    const { backUpDueClusters, finish } = setUp('a1', 'a2', 'a-plain', 'b1');
    expect([await backUpDueClusters(), await backUpDueClusters()]).toEqual([['a1', 'a-plain', 'b1'], []]);
    finish.get('a1')!('name');
    expect(await backUpDueClusters()).toEqual(['a2']);
  });

  it('is one of at most four, which hold back no cluster without volumes', async () => {
    const { backUpDueClusters, finish } = setUp('a', 'b', 'c', 'd', 'e', 'f-plain');
    expect(await backUpDueClusters()).toEqual(['a', 'b', 'c', 'd', 'f-plain']);
    finish.get('c')!('name');
    expect(await backUpDueClusters()).toEqual(['e']);
  });
});
