import { formatAge } from '@ebbtide/sdk';
import { InvalidArgumentError, Option } from 'commander';

export interface OutputOptions {
  output: 'table' | 'wide' | 'json';
}

export type Columns<T> = Record<string, (row: T) => string | number | undefined>;

export function outputOption(...more: 'wide'[]): Option {
  return new Option('-o, --output <format>', 'how to print')
    .choices(['table', 'json', ...more])
    .default('table');
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

/** Text that can't move the cursor or restyle the terminal, whoever wrote it. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, ' ');
}

export function progress(message: string): void {
  process.stderr.write(`${plain(message)}\n`);
}

export function age(timestamp: string): string {
  return formatAge(Date.now() - Date.parse(timestamp));
}

export function printJson(value: object): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

/** One value as JSON, or as a table with a row for it or for each of its items. */
export function print<T extends object>(
  value: T | T[],
  { output }: OutputOptions,
  columns: Columns<T>,
  whenEmpty = '',
): void {
  if (output === 'json') return printJson(value);
  const items = Array.isArray(value) ? value : [value];
  if (items.length === 0) return progress(whenEmpty);
  const rows = [
    Object.keys(columns),
    ...items.map((item) => Object.values(columns).map((cell) => plain(String(cell(item) ?? '-')))),
  ];
  const widths = Object.keys(columns).map((_, column) =>
    Math.max(...rows.map((row) => row[column]?.length ?? 0)),
  );
  for (const row of rows)
    process.stdout.write(
      `${row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('   ')
        .trimEnd()}\n`,
    );
}
