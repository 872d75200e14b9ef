import { execFile } from 'node:child_process';
import { withSafeKill } from './signals';

/** Runs a program to completion and returns its standard output. An error includes its standard error. */
export function run(
  program: string,
  args: readonly string[],
  { input, signal }: { input?: string; signal?: AbortSignal } = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: 2 ** 24, signal }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const why = error.code === 'ENOENT' ? 'the program is not installed' : stderr.trim() || error.message;
      reject(new Error(`${program} failed: ${why}`, { cause: error }));
    });
    withSafeKill(child);
    // A program that exits without reading its input reports its own failure.
    child.stdin?.on('error', () => undefined).end(input);
  });
}

/** Runs a shell script up to its first failing command, with `path` ahead of this process's PATH. */
export function runScript(path: string, script: string): Promise<string> {
  return run('/bin/sh', ['-e'], { input: `PATH=${shellQuote(path)}:$PATH\n${script}\n` });
}

/** Quotes any text as one word of a shell command. */
export function shellQuote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
