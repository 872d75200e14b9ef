import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { PinnedProcess, withSafeKill } from '@ebbtide/processes';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** The path of an outside input, if those lie beside the checkout. */
export function outsideFile(path: string) {
  const file = join(ROOT, '../shared', path);
  return existsSync(file) ? file : undefined;
}

/** A limit on a wait, stretched by the suite's patience. It only ends a wait that would never end. */
export function patient(limit: number) {
  return limit * ((globalThis as { PATIENCE?: number }).PATIENCE ?? 1);
}

export interface Options {
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
  /** In a process group of its own, as a terminal would start it. */
  detached?: boolean;
  timeoutMs?: number;
}

/** Starts a program. Its output so far can be read while it runs. */
export function start(
  program: string,
  args: string[],
  { env, input, detached, timeoutMs = patient(280_000) }: Options = {},
) {
  const child = spawn(program, args, { env: { ...process.env, ...env }, detached, timeout: timeoutMs });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => undefined).end(input);
  const done = new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve, reject) => {
    child.on('error', reject).on('close', (code) => resolve({ code, ...output }));
  });
  const stop = () => (withSafeKill(child).kill(), done);
  return { child, output, done, stop };
}

/** Runs a program that must succeed, and returns its output. */
export async function sh(program: string, args: string[], options?: Options) {
  const { code, stdout, stderr } = await start(program, args, options).done;
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} ended with ${code}:\n${stderr}${stdout}`);
  return stdout;
}

export function asRoot(...command: string[]) {
  return process.getuid?.() === 0 ? sh(command[0]!, command.slice(1)) : sh('sudo', ['--', ...command]);
}

/** For processes of the test's own stack, some of which are root's. The pids must have been found just now. */
export async function signal(name: string, pids: number[]) {
  if (pids.length === 0 || !pids.every((pid) => Number.isInteger(pid) && pid > 1))
    throw new Error(`SIG${name} is not sent to [${pids.join(', ')}].`);
  return asRoot('sh', '-c', `kill -${name} ${pids.join(' ')}`);
}

export function kill(...pids: number[]) {
  return signal('KILL', pids);
}

/** Does the work while the processes stand still, and then signals those that still exist. */
export async function whilePaused<T>(pids: number[], work: () => Promise<T>, then: 'CONT' | 'KILL' = 'CONT') {
  const pinned = pids.map((pid) => new PinnedProcess(pid));
  await signal('STOP', pids);
  try {
    return await work();
  } finally {
    const left = pids.filter((_, index) => pinned[index]!.isRunning());
    if (left.length > 0) await signal(then, left);
  }
}

/** The lock file outlives a bidder, so the process that it names must still have it open. */
export function signalBidder(name: string, stateDir: string) {
  const script = `pid=$(cat "$0")
    for open in "/proc/$pid/fd/"*; do [ ! "$open" -ef "$0" ] || { kill -${name} "$pid"; exit; }; done
    echo "No bidder holds $0." >&2; exit 1`;
  return asRoot('sh', '-c', script, join(stateDir, 'lock'));
}

/** Waits until the check stops throwing, and returns its value. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 90_000): Promise<T> {
  const since = Date.now();
  for (;;) {
    try {
      return await check();
    } catch (error) {
      const waited = Date.now() - since;
      if (waited > patient(timeoutMs)) throw error;
      // A check may start a program, which takes a core from what is waited for.
      await sleep(Math.min(1_000, 200 + waited / 8));
    }
  }
}
