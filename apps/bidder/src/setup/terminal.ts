import { createInterface, type Interface } from 'node:readline';
import { Writable } from 'node:stream';

/** Asks a person questions. Setup has no terminal when a script runs it. */
export interface Terminal {
  ask(question: string, secret?: 'secret'): Promise<string>;
  say(line: string): void;
}

export class ReadlineTerminal implements Terminal, Disposable {
  private readonly lines: Interface;
  private readonly answers: AsyncIterator<string, undefined>;
  private hidden = false;

  constructor() {
    const output = new Writable({
      write: (text: Buffer, _, done) => (this.hidden || process.stderr.write(text), done()),
    });
    // Without a history, the up arrow can't show a secret at a later question.
    this.lines = createInterface({ input: process.stdin, output, terminal: true, historySize: 0 });
    this.lines.on('SIGINT', () => (this.lines.close(), process.kill(process.pid, 'SIGINT')));
    this.answers = this.lines[Symbol.asyncIterator]() as AsyncIterator<string, undefined>;
  }

  async ask(question: string, secret?: 'secret'): Promise<string> {
    this.lines.setPrompt(question);
    this.lines.prompt();
    this.hidden = secret !== undefined;
    const { value } = await this.answers.next();
    if (this.hidden) process.stderr.write('\n');
    this.hidden = false;
    if (value === undefined) throw new Error('The input ended, and nothing was written.');
    return value.trim();
  }

  say(line: string): void {
    process.stderr.write(`${line}\n`);
  }

  [Symbol.dispose](): void {
    this.lines.close();
  }
}
