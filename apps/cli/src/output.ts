import { formatAge } from '@ebbtide/sdk';
import { InvalidArgumentError } from 'commander';
import { paint } from './color';
import { plain, toJson, toYaml } from './text';

export const FORMATS = ['table', 'json', 'yaml', 'wide'] as const;
const SLOW_MS = 1_000;
const REMINDER_MS = 15_000;

export interface OutputOptions {
  output: (typeof FORMATS)[number];
}

/** A title that starts with `+` is shown only by `-o wide`. */
export type Columns<T> = Record<string, (row: T) => string | number | undefined>;

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

export function progress(message: string): void {
  process.stderr.write(`${plain(message)}\n`);
}

/** Prints a progress message if the work takes more than a moment, and repeats it until the work ends. */
export async function withProgress<T>(doing: string, work: Promise<T>, firstMs = SLOW_MS): Promise<T> {
  const started = Date.now();
  const remind = (): void => {
    progress(`${doing} (${formatAge(Date.now() - started)}).`);
    timer = setTimeout(remind, REMINDER_MS).unref();
  };
  let timer = setTimeout(remind, firstMs).unref();
  return work.finally(() => clearTimeout(timer));
}

export function age(timestamp: string): string {
  return formatAge(Date.now() - Date.parse(timestamp));
}

export function isData({ output }: OutputOptions): boolean {
  return output === 'json' || output === 'yaml';
}

/** Prints the value if JSON or YAML was asked for, and says whether it was. */
export function printData(value: object, options: OutputOptions): boolean {
  if (!isData(options)) return false;
  process.stdout.write(options.output === 'json' ? `${toJson(value, 2)}\n` : toYaml(value));
  return true;
}

/** Prints a value as JSON or YAML, or as a table with one row for each item. */
export function print<T extends object>(
  value: T | T[],
  options: OutputOptions,
  columns: Columns<T>,
  whenEmpty = '',
): void {
  if (printData(value, options)) return;
  const items = Array.isArray(value) ? value : [value];
  if (items.length === 0) progress(whenEmpty);
  else new Table(columns, options).add(items);
}

/** A table that is printed incrementally. The header comes with the first rows, and later rows can only widen a column. */
export class Table<T> {
  private readonly columns: [title: string, cell: Columns<T>[string]][];
  private widths: number[] = [];

  constructor(columns: Columns<T>, { output }: OutputOptions) {
    this.columns = Object.entries(columns)
      .filter(([title]) => output === 'wide' || !title.startsWith('+'))
      .map(([title, cell]) => [title.replace('+', ''), cell]);
  }

  cells(item: T, without: string[] = []): string[] {
    return this.columns
      .filter(([title]) => !without.includes(title))
      .map(([, cell]) => plain(String(cell(item) ?? '-')));
  }

  add(items: T[]): void {
    const head = this.widths.length === 0 ? [this.columns.map(([title]) => title)] : [];
    const rows = [...head, ...items.map((item) => this.cells(item))];
    this.widths = this.columns.map((_, column) =>
      rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), this.widths[column] ?? 0),
    );
    const lines = rows.map((row, index) => {
      const line = row
        .map((cell, column) => cell.padEnd(this.widths[column] ?? 0))
        .join('   ')
        .trimEnd();
      return `${index < head.length ? paint('bold', line, process.stdout) : line}\n`;
    });
    process.stdout.write(lines.join(''));
  }
}
