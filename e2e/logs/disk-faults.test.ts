import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DiskArchive } from '@ebbtide/archive';
import { KEPT_LOGS, type LogDescription } from '@ebbtide/sdk';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { Disk } from '../support/disk';
import { sh } from '../support/shell';

const [CLUSTER, ID] = ['a'.repeat(20), 'b'.repeat(32)];
const LOG: LogDescription = {
  ...{ id: ID, namespace: 'default', pod: 'web', podUid: 'uid', podCreatedAt: '2026-01-01T00:00:00Z' },
  ...{ owners: [], node: 'dev-node1', nodeUid: 'node', container: 'app', position: 0, restart: 0 },
  ...{ state: 'Running', complete: false },
};
const [first, second] = [randomBytes(300_000), randomBytes(KEPT_LOGS.containerBytes)];
let disk: Disk;

/** It has no reserve, like an archive whose disk fills just after it was measured. */
const archive = () => new DiskArchive(Date, disk.path, undefined, 0);
const write = (bytes: Buffer, after: string | undefined, cursor: string, skipped = false) =>
  archive().writeLogs(CLUSTER, [
    { log: LOG, after, output: { base64: bytes.toString('base64'), cursor, skipped } },
  ]);
async function expectKept(bytes: Buffer) {
  const kept = await archive().readLog(CLUSTER, ID);
  expect([kept.length, kept.equals(bytes)]).toEqual([bytes.length, true]);
}

beforeEach(async () => void (disk = await Disk.create('1G')));
afterEach(() => disk.remove());

it('a write that a full disk refuses leaves a kept log as it was', async () => {
  await write(first, undefined, '1');
  const spare = join(disk.path, 'spare');
  writeFileSync(spare, Buffer.alloc(2 ** 16), { flush: true });
  expect(await disk.fill()).toBe(true);
  rmSync(spare);
  await sh('sync', ['--file-system', disk.path]);
  await expect(write(second, '1', '2', true)).rejects.toThrow('ENOSPC');
  await expectKept(first);
  await disk.free();
  await write(second, '1', '2', true);
  await expectKept(second);
});

it('a power cut loses no log whose write was acknowledged', async () => {
  await write(first, undefined, '1');
  await disk.cutPower();
  await expectKept(first);
});
