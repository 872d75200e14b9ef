import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT, sh } from './shell';

/**
 * Runs a program as root, in a network namespace that has no way out, and returns the JSON that it prints.
 * Its first argument is a folder for its files.
 */
export function runScenario(source: string, args: string[] = [], timeoutMs?: number) {
  return runUnshared(['--net', '--mount'], source, args, timeoutMs);
}

/** Like `runScenario`, but in the test's own network namespace, where a stack's bridge is. */
export function runBesideStack(source: string, args: string[], timeoutMs: number) {
  return runUnshared([], source, args, timeoutMs);
}

async function runUnshared(namespaces: string[], source: string, args: string[], timeoutMs?: number) {
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide-scenario-'));
  const program = join(folder, 'scenario.mjs');
  const banner = "--banner:js=const require = (await import('node:module')).createRequire(import.meta.url);";
  const flags = ['--bundle', '--platform=node', '--format=esm', banner, `--outfile=${program}`];
  const command = [...namespaces, process.execPath, program, folder, ...args];
  try {
    await sh(join(ROOT, 'node_modules/.bin/esbuild'), [join(ROOT, source), ...flags]);
    return JSON.parse(
      await (process.getuid?.() === 0
        ? sh('unshare', command, { timeoutMs })
        : sh('sudo', ['--', 'unshare', ...command], { timeoutMs })),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}
