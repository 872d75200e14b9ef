import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runInThisContext } from 'node:vm';
import { sh } from '../support/shell';
import { EBB, Stack } from '../support/stack';

const began = Date.now();

export function say(text: string) {
  const seconds = Math.round((Date.now() - began) / 1_000);
  process.stderr.write(`${new Date().toISOString().slice(11, 23)} ${String(seconds).padStart(5)}s ${text}\n`);
}

export function countFrom(name: string, fallback: number, least = 1) {
  const value = Number(process.env[name] ?? fallback);
  if (Number.isInteger(value) && value >= least && value <= 1_000_000) return value;
  throw new Error(`${name} must be a whole number from ${least} to 1000000.`);
}

/**
 * Does the work on a stack in the folder, and takes that down whatever happens. After a failure, its logs are kept,
 * with whatever the work has put in the folder `kept`.
 */
export async function withStack(
  dir: string,
  { flags, env }: { flags: string[]; env: Record<string, string> },
  work: (stack: Stack, signal: AbortSignal, kept: string) => Promise<void>,
) {
  const interrupted = new AbortController();
  // Jest gives a test a copy of `process`, which hears no signal.
  const own: NodeJS.Process = runInThisContext('process');
  for (const signal of ['SIGINT', 'SIGTERM']) own.on(signal, () => interrupted.abort());
  await sh(EBB, ['local', 'up', '--dir', dir, '--no-egress', '--detach', ...flags], { env });
  const kept = mkdtempSync(join(tmpdir(), 'ebbtide-logs-'));
  try {
    await work(await Stack.open(dir), interrupted.signal, kept);
    rmSync(kept, { recursive: true });
  } catch (error) {
    cpSync(join(dir, 'logs'), kept, { recursive: true });
    say(`The stack's logs are in ${kept}.`);
    throw error;
  } finally {
    await sh(EBB, ['local', 'down', '--dir', dir]);
  }
}
