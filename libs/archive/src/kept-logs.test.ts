import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KEPT_LOGS, type LogDescription, type LogWrite, type StoredLog } from '@ebbtide/sdk';
import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { DiskArchive } from './disk-archive';
import { surplusOf } from './log-retention';

const [CLUSTER, ID] = ['a'.repeat(20), 'b'.repeat(32)];
const START = Date.parse('2026-01-01T00:00:00Z');
const LOG: LogDescription = {
  ...{ id: ID, namespace: 'default', pod: 'web', podUid: 'uid', podCreatedAt: '2026-01-01T00:00:00Z' },
  ...{ owners: [], node: 'dev-node1', nodeUid: 'node', container: 'app', position: 0, restart: 0 },
  ...{ state: 'Running', complete: false },
};
let folder: string, archive: DiskArchive, now: number;

const reopen = (reserve = 0) => (archive = new DiskArchive({ now: () => now }, folder, undefined, reserve));
const files = () => fs.readdirSync(join(folder, 'kept-logs', CLUSTER)).sort();
const text = async () => (await archive.readLog(CLUSTER, ID)).toString();
const writeOf = (
  bytes: string | Buffer,
  after: string | undefined,
  cursor: string,
  skipped = false,
): LogWrite => ({
  log: LOG,
  after,
  output: { base64: Buffer.from(bytes).toString('base64'), cursor, skipped },
});
const write = async (...args: Parameters<typeof writeOf>) =>
  (await archive.writeLogs(CLUSTER, [writeOf(...args)]))[0];

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-logs-'));
  now = START;
  reopen();
});
afterEach(() => fs.rmSync(folder, { recursive: true }));

it('appends output once, however often a write is repeated', async () => {
  await write('one\n', undefined, '1');
  await write('two\n', '1', '2');
  reopen();
  expect(await write('two\n', '1', '2')).toMatchObject({ cursor: '2', bytes: 8, truncated: false });
  expect(await text()).toBe('one\ntwo\n');
});

it('keeps exactly the last bytes, in a file that never grows beyond them', async () => {
  const parts = [700_000, 348_576, 5, 2 ** 20, 900_000].map((size) => randomBytes(size));
  for (const [at, part] of parts.entries()) {
    const stored = await write(part, at ? String(at) : undefined, String(at + 1));
    const all = Buffer.concat(parts.slice(0, at + 1));
    expect((await archive.readLog(CLUSTER, ID)).equals(all.subarray(-KEPT_LOGS.containerBytes))).toBe(true);
    expect(stored?.truncated).toBe(at > 1);
  }
  expect(fs.statSync(join(folder, 'kept-logs', CLUSTER, `${ID}.out`)).size).toBe(KEPT_LOGS.containerBytes);
});

it('never joins output across a gap', async () => {
  await write('a long beginning\n', undefined, '1');
  expect(await write('end\n', '1', '9', true)).toMatchObject({ truncated: true });
  expect(await text()).toBe('end\n');
});

it('hides a log that is past its age, and then erases it', async () => {
  await write('old', undefined, '1');
  now += KEPT_LOGS.ageMs;
  expect(await archive.logs(CLUSTER)).toEqual([]);
  await expect(text()).rejects.toMatchObject({ code: 'not-found' });
  await reopen().expireLogs();
  expect(files()).toEqual([]);
});

it.each(['erase', 'eraseLogs'] as const)('leaves nothing after %s', async (method) => {
  await write('secret', undefined, '1');
  await archive[method](CLUSTER);
  expect([await archive.logs(CLUSTER), fs.readdirSync(join(folder, 'kept-logs'))]).toEqual([[], []]);
});

it('refuses to write into the reserve of the disk, or outside its folder', async () => {
  const outside = { ...writeOf('x', undefined, '1'), log: { ...LOG, id: '../x' } };
  await expect(archive.writeLogs(CLUSTER, [outside])).rejects.toMatchObject({ code: 'invalid' });
  reopen(2 ** 60);
  await expect(write('x', undefined, '1')).rejects.toThrow('no room for logs');
});

it('drops a log that a power cut has damaged, and refuses a newer format', async () => {
  await write('x', undefined, '1');
  const description = join(folder, 'kept-logs', CLUSTER, `${ID}.json`);
  fs.writeFileSync(description, '{"format":2}');
  await expect(reopen().logs(CLUSTER)).rejects.toThrow('format 2');
  fs.writeFileSync(description, '');
  expect([await archive.logs(CLUSTER), files()]).toEqual([[], []]);
});

it('reads format 1', async () => {
  fs.cpSync(join(import.meta.dirname, '../fixtures/kept-logs-1'), folder, { recursive: true });
  expect(await archive.logs(CLUSTER)).toMatchObject([{ pod: 'nightly-1', exitCode: 3, reason: 'Error' }]);
  expect(await text()).toBe('no such table\n');
});

describe('a full cluster', () => {
  let count = 0;
  const stored = (nodeUid: string, more: Partial<StoredLog> = {}): StoredLog => ({
    ...{ ...LOG, nodeUid, podUid: String(++count), updatedAt: new Date(START + count).toISOString() },
    ...{ bytes: 2 ** 20, written: 0, truncated: false, ...more },
  });
  const many = (length: number, make: (at: number) => StoredLog) =>
    Array.from({ length }, (_, at) => make(at));

  it('drops its oldest logs', () => {
    const logs = [...many(64, (at) => stored(`node${at}`)), ...many(3, () => stored('newest'))];
    expect(surplusOf(logs, START)).toEqual(logs.slice(0, 3));
  });

  it.each([
    [64, 2 ** 20],
    [2_000, 0],
  ])("lets one node push out only a quarter of the others' %i logs", (limit, bytes) => {
    const others = many(limit * 0.75, (at) => stored(`node${at}`, { bytes }));
    const flood = many(limit / 4 + 20, () => stored('flood', { bytes }));
    expect(surplusOf([...others, ...flood], START)).toEqual(flood.slice(0, 20));
  });

  it('keeps the last runs of a container that restarts', () => {
    const runs = many(7, (restart) => stored('node', { podUid: 'same', restart }));
    expect(surplusOf(runs, START)).toEqual(runs.slice(0, 2));
  });
});
