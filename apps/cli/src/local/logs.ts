import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { listFolder } from '@ebbtide/files';
import { readRecord, StackFolder } from '@ebbtide/local-stack';
import { printData, type OutputOptions } from '../output';
import { didYouMean } from '../suggest';
import { plain, toJson, toYaml } from '../text';
import type { DirOptions } from './actions';

export interface LogFlags extends DirOptions, OutputOptions {
  tail: number;
  follow?: boolean;
}

/** The most bytes that are read from one log at a time. */
const MOST_BYTES = 16 * 2 ** 20;
const POLL_MS = 250;

export async function printLogs(asked: string[], flags: LogFlags): Promise<void> {
  const folder = new StackFolder(flags.dir);
  readRecord(folder);
  const known = (): string[] =>
    listFolder(dirname(folder.log('any')))
      .filter((file) => file.endsWith('.log'))
      .map((file) => basename(file, '.log'));
  const unknown = asked.find((name) => !known().includes(name));
  if (unknown !== undefined)
    throw new Error(
      `There is no log ${unknown}. There are: ${known().join(', ')}.${didYouMean(unknown, known())}`,
    );

  const offsets = new Map<string, number>();
  const read = (most: number): { name: string; line: string }[] =>
    (asked.length > 0 ? asked : known()).flatMap((name) => {
      const { lines, end } = linesFrom(folder.log(name), offsets.get(name) ?? 0);
      offsets.set(name, end);
      return lines.slice(Math.max(0, lines.length - most)).map((line) => ({ name, line }));
    });
  const textOf = (entry: { name: string; line: string }): string => {
    if (flags.output === 'json') return `${toJson(entry)}\n`;
    if (flags.output === 'yaml') return `---\n${toYaml(entry)}`;
    const isNamed = asked.length !== 1 || flags.output === 'wide';
    return `${plain(isNamed ? `${entry.name.padEnd(16)} | ${entry.line}` : entry.line)}\n`;
  };

  const first = read(flags.tail);
  if (!flags.follow && printData(first, flags)) return;
  process.stdout.once('error', () => process.exit());
  process.stdout.write(first.map(textOf).join(''));
  while (flags.follow) {
    await sleep(POLL_MS);
    process.stdout.write(read(Infinity).map(textOf).join(''));
  }
}

/** The whole lines after an offset. A log that has shrunk is read from its start. */
function linesFrom(file: string, offset: number): { lines: string[]; end: number } {
  const size = fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  const from = size < offset ? 0 : offset;
  const start = Math.max(from, size - MOST_BYTES);
  if (start === size) return { lines: [], end: size };
  const buffer = Buffer.alloc(size - start);
  const descriptor = fs.openSync(file, 'r');
  try {
    const length =
      buffer.subarray(0, fs.readSync(descriptor, buffer, { position: start })).lastIndexOf('\n') + 1;
    const lines = buffer.toString('utf8', 0, length).split('\n');
    return { lines: lines.slice(start > from ? 1 : 0, -1), end: start + length };
  } finally {
    fs.closeSync(descriptor);
  }
}
