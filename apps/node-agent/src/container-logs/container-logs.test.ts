import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { OutputRequest } from '@ebbtide/tunnel';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { ContainerLogs } from './container-logs';

const KEY = 'uid/app/0';
const TAIL = 2 ** 20;
let root: string, file: string, logs: ContainerLogs, now: number;
const clock = { now: () => now };

const line = (content: string, tag = 'F') => `2026-01-01T00:00:00.000000001Z stdout ${tag} ${content}\n`;
const print = (text: string) => fs.appendFileSync(file, text, 'latin1');
const rotate = (time: string) => (fs.renameSync(file, `${file}.20260101-${time}`), print(''));

async function read(cursor?: string, limits: Partial<OutputRequest> = {}): Promise<any> {
  const request = { containers: [{ key: KEY, cursor }], tailBytes: TAIL, maxBytesEach: TAIL, maxBytes: TAIL };
  const [found] = await logs.read({ ...request, ...limits });
  return found && 'base64' in found ? { ...found, text: atob(found.base64) } : found;
}

beforeEach(() => {
  root = fs.mkdtempSync(join(tmpdir(), 'ebbtide-pods-'));
  fs.mkdirSync(join(root, 'default_web_uid/app'), { recursive: true });
  file = join(root, 'default_web_uid/app/0.log');
  now = 0;
  logs = new ContainerLogs(clock, root);
});
afterEach(() => fs.rmSync(root, { recursive: true }));

it('returns the bytes as they were printed, with partial lines joined', async () => {
  print(line('a  b ') + line('') + line('\x00\xff\x1b[2J', 'P') + line('end') + line('no newline', 'P'));
  expect(await read()).toMatchObject({ text: 'a  b \n\n\x00\xff\x1b[2Jend\nno newline', skipped: false });
});

it('continues after its cursor, also after a restart, and waits for a line that is half written', async () => {
  print(line('one') + line('two').slice(0, -2));
  const first = await read();
  expect([first.text, await read(first.cursor)]).toEqual(['one\n', undefined]);
  print('o\n');
  logs = new ContainerLogs(clock, root);
  expect(await read(first.cursor)).toMatchObject({ text: 'two\n', skipped: false });
});

it.each([false, true])('follows a rotation (after a restart: %s)', async (restarts) => {
  print(line('one'));
  const { cursor } = await read();
  print(line('two'));
  rotate('000001');
  print(line('three'));
  if (restarts) logs = new ContainerLogs(clock, root);
  const next = await read(cursor);
  expect([next.text, next.skipped, await read(next.cursor)]).toEqual(['two\nthree\n', false, undefined]);
});

it('says that output was skipped if the file of its cursor is gone', async () => {
  print(line('late'));
  expect(await read('1-1:10')).toMatchObject({ text: 'late\n', skipped: true });
});

it('reads the log of a deleted pod for a minute', async () => {
  print(line('last words'));
  await read(undefined, { containers: [] });
  fs.rmSync(join(root, 'default_web_uid'), { recursive: true });
  expect(await read(undefined, { maxBytesEach: 1 })).toEqual({ key: KEY, tooLarge: true });
  now += 60_000;
  expect(await read(undefined, { maxBytesEach: 1 })).toBeUndefined();
});

it('closes the log of a deleted pod once it has been read', async () => {
  print(line('last words'));
  await read(undefined, { containers: [] });
  fs.rmSync(join(root, 'default_web_uid'), { recursive: true });
  expect([(await read()).text, await read()]).toEqual(['last words\n', undefined]);
});

it('returns exactly the last bytes of a long output, across blocks and files', async () => {
  const lines = Array.from({ length: 30_000 }, (_, at) => `line ${at} ${'x'.repeat(at % 80)}`);
  print(
    lines
      .slice(0, 20_000)
      .map((each) => line(each))
      .join(''),
  );
  rotate('000001');
  print(
    lines
      .slice(20_000)
      .map((each) => line(each))
      .join(''),
  );
  const { text, skipped } = await read();
  expect([text === `${lines.join('\n')}\n`.slice(-TAIL), skipped]).toEqual([true, true]);
});

it('skips what is not a log line', async () => {
  print(`${'\0'.repeat(600_000)}\ngarbage\n${line('fine')}`);
  expect((await read()).text).toBe('fine\n');
});
