import type { Interface } from 'node:readline';
import { Writable } from 'node:stream';
import { plain } from './text';

let input: { lines: Interface; next: AsyncIterator<string, undefined> } | undefined;
let hidden = false;

/** Whether a person is there to be asked. */
export function isInteractive(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** Reads the next line of standard input, or undefined at its end. The question is shown only on a terminal. */
export async function ask(question: string, secret?: 'secret'): Promise<string | undefined> {
  const terminal = process.stdin.isTTY;
  if (!input) {
    const output = new Writable({
      write: (text: Buffer, _, done) => (hidden || process.stderr.write(text), done()),
    });
    const lines = process
      .getBuiltinModule('node:readline')
      .createInterface({ input: process.stdin, output, terminal });
    lines.on('SIGINT', () => (endInput(), process.kill(process.pid, 'SIGINT')));
    input = { lines, next: lines[Symbol.asyncIterator]() as AsyncIterator<string, undefined> };
  }
  if (terminal) {
    input.lines.setPrompt(question);
    input.lines.prompt();
  }
  hidden = secret !== undefined;
  const { value } = await input.next.next();
  if (hidden && terminal) process.stderr.write('\n');
  hidden = false;
  return value?.trim();
}

export async function askFor(what: string, secret?: 'secret'): Promise<string> {
  const answer = await ask(`${what.charAt(0).toUpperCase()}${what.slice(1)}: `, secret);
  if (!answer) throw new Error(`Standard input must have the ${what}.`);
  return answer;
}

export async function agrees(question: string): Promise<boolean> {
  return /^y(es)?$/i.test((await ask(`${plain(question)} [y/N] `)) ?? '');
}

export interface YesOptions {
  yes?: boolean;
}

/** Asks for confirmation, and throws if it is declined. Without a terminal it asks nothing. */
export async function confirm(question: string, { yes }: YesOptions): Promise<void> {
  if (!yes && isInteractive() && !(await agrees(question))) throw new Error('Nothing was changed.');
}

/** Closes standard input, so that the process can exit. */
export function endInput(): void {
  input?.lines.close();
  if (input) process.stdin.destroy();
  input = undefined;
}
