import { median, printLine, seconds } from './figures';

/** By the milestone that each ends at, in milliseconds. */
export type Spans = Record<string, number>;

/** The time from each milestone's predecessor to it. */
export function spansFrom(start: number, milestones: Record<string, number>): Spans {
  const times = Object.entries(milestones);
  return Object.fromEntries(times.map(([name, at], index) => [name, at - (times[index - 1]?.[1] ?? start)]));
}

/** Each span's median over the rounds, beside the baseline's if that has it too. */
export function printSpans(title: string, ours: Spans[], baseline: Spans[]): void {
  printLine(`\n${title.padEnd(32)}${'ebbtide'.padStart(9)}${'baseline'.padStart(10)}`);
  for (const span of Object.keys(ours[0] ?? {})) {
    const cell = (rounds: Spans[]): string =>
      span in (rounds[0] ?? {}) ? seconds(median(rounds.map((round) => round[span] ?? NaN))) : '-';
    printLine(`  ${span.padEnd(30)}${cell(ours).padStart(9)}${cell(baseline).padStart(10)}`);
  }
}
