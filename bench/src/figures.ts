import { cpus, totalmem } from 'node:os';

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[index] ?? NaN;
  return (at(Math.floor((sorted.length - 1) / 2)) + at(Math.floor(sorted.length / 2))) / 2;
}

export function seconds(ms: number): string {
  return `${(ms / 1_000).toFixed(2)}s`;
}

export function printLine(line = ''): void {
  process.stdout.write(`${line}\n`);
}

export function hardware(): string {
  return `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
}

/** Prints a figure beside its baseline. Returns false if there is a target and the ratio of the medians passes it. */
export function compare(title: string, measured: number[], baseline: number[], target?: number): boolean {
  const spread = (values: number[]): string =>
    `${seconds(median(values))} (${seconds(Math.min(...values))} to ${seconds(Math.max(...values))})`;
  const ratio = median(measured) / median(baseline);
  const met = target === undefined || ratio <= target;
  const verdict = target === undefined ? 'no target' : `target ${target}×: ${met ? 'met' : 'MISSED'}`;
  printLine(
    `${title.padEnd(12)}${spread(measured)}   baseline ${spread(baseline)}   ${ratio.toFixed(2)}×   ${verdict}`,
  );
  return met;
}
