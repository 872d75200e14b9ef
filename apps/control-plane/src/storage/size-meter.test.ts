import { PassThrough } from 'node:stream';
import { setImmediate as settle } from 'node:timers/promises';
import { pollUntil } from '@ebbtide/concurrency';
import { expect, it } from '@jest/globals';
import { SizeMeter } from './size-meter';

/** An etcd whose watches and scans the test feeds by hand. */
function metered(lastKnown: number) {
  const watches: PassThrough[] = [];
  const scans: PassThrough[] = [];
  const revisions: string[] = [];
  const opened = (list: PassThrough[], signal: AbortSignal) => {
    list.unshift(new PassThrough({ objectMode: true, signal }).on('error', () => undefined));
    return list[0]!;
  };
  const meter = new SizeMeter(
    lastKnown,
    {
      follow: (signal, onStart) => (onStart(String(watches.length)), opened(watches, signal)),
      read: (revision, signal) => (revisions.push(revision), opened(scans, signal)),
    },
    { changed: () => undefined, failed: () => undefined },
  );
  const grow = (grown: number) => (watches[0]!.write({ grown, written: 0 }), settle());
  const scan = (bytes: number) => (
    scans[0]!.end({ key: Buffer.alloc(1), value: Buffer.alloc(bytes - 1) }),
    settle()
  );
  return { meter, watches, scans, revisions, grow, scan };
}

it('counts growth before its scan has ended, and adds it to the scan', async () => {
  const { meter, grow, scan } = metered(100);
  await grow(50);
  expect(meter).toMatchObject({ bytes: 150, exact: false });
  await scan(70);
  await grow(-20);
  expect(meter).toMatchObject({ bytes: 100, exact: true });
  meter.stop();
});

it.each(['watches', 'scans'] as const)(
  'does not fall after one of its %s fails, until it has measured again',
  async (kind) => {
    const etcd = metered(100);
    etcd[kind][0]!.destroy(new Error('etcd is gone'));
    await pollUntil(() => etcd.watches.length === 2, { timeoutMs: 4_000 });
    await etcd.grow(-60);
    expect(etcd.meter).toMatchObject({ bytes: 100, exact: false });
    await etcd.scan(90);
    expect(etcd.meter).toMatchObject({ bytes: 30, exact: true });
    expect(etcd.revisions).toEqual(['0', '1']);
    etcd.meter.stop();
    expect(etcd.watches.map(({ destroyed }) => destroyed)).toEqual([true, true]);
  },
);
