import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { StateLock } from './state-lock';

const root = mkdtempSync(join(tmpdir(), 'ebbtide-lock-'));
const children: ChildProcess[] = [];
afterAll(() => (children.forEach((child) => child.kill('SIGKILL')), rmSync(root, { recursive: true })));

/** A folder whose lock another process holds, until that gets a signal or its input ends. */
async function locked() {
  const folder = mkdtempSync(join(root, 'state-'));
  const file = join(folder, 'lock');
  const holder = spawn('sh', ['-c', 'exec 3>>"$0"; flock 3; echo held; read -r _', file]);
  children.push(holder);
  await once(holder.stdout, 'data');
  return { lock: new StateLock(folder), file, holder, exit: once(holder, 'exit') };
}

it('ends the holder, and takes over', async () => {
  const { lock, file, holder, exit } = await locked();
  writeFileSync(file, String(holder.pid));
  expect(() => lock.take()).toThrow(`Another bidder, process ${holder.pid}, uses`);
  await lock.takeOver();
  expect(await exit).toEqual([null, 'SIGTERM']);
});

it('spares a process that only has the number in the file, as when the holder is in a container', async () => {
  const { lock, file, holder } = await locked();
  const bystander = spawn('cat');
  children.push(bystander);
  const exit = once(bystander, 'exit');
  writeFileSync(file, String(bystander.pid));
  const taken = lock.takeOver();
  holder.stdin.end();
  await taken;
  bystander.stdin.end();
  expect(await exit).toEqual([0, null]);
});

it.each(['', '0', '-1', 'x', '1.5', String(process.pid)])(
  'names no holder if the file says %j',
  async (text) => {
    const { lock, file } = await locked();
    writeFileSync(file, text);
    expect(() => lock.take()).toThrow('Another bidder, whose process is not visible from here, uses');
  },
);
