import { MEBIBYTE } from '@ebbtide/sdk';

/** The limits on the totals that one run may read or generate, each with its name for the error message. */
const TOTALS = {
  bytes: [64 * MEBIBYTE, 'bytes of input'],
  files: [10_000, 'files'],
  entries: [100_000, 'entries in folders'],
  documents: [500_000, 'documents and list items'],
  aliased: [2_000_000, 'values made by YAML aliases'],
  pods: [100_000, 'pods'],
  podBytes: [256 * MEBIBYTE, 'bytes of pods, with every replica counted'],
} as const;

export const MAX_DEPTH = 100;
/** The most values in one object of a kind that affects the plan. */
export const MAX_VALUES = 100_000;
/** The most separators in one document. A parser holds all its values at once, and YAML needs far more memory for each. */
export const MAX_SEPARATORS = { YAML: 2_000_000, JSON: 10_000_000 };
/** The most lines and escapes in the strings of one YAML document. The parser allocates a piece for each. */
export const MAX_STRING_PIECES = 2_000_000;

/** Tracks how much of each limit has been used. */
export class Budget {
  private readonly spent = new Map<keyof typeof TOTALS, number>();

  left(what: keyof typeof TOTALS): number {
    return TOTALS[what][0] - (this.spent.get(what) ?? 0);
  }

  /** `where` is called only for the error, since finding a line is slow. */
  spend(what: keyof typeof TOTALS, amount: number, where: () => string): void {
    if (amount > this.left(what)) throw pastLimit(where(), TOTALS[what][0], TOTALS[what][1]);
    this.spent.set(what, (this.spent.get(what) ?? 0) + amount);
  }
}

export function pastLimit(where: string, limit: number, of: string): Error {
  return new Error(`${where}: this is past the limit of ${limit.toLocaleString('en')} ${of}.`);
}

export function tooDeep(where: string): Error {
  return pastLimit(where, MAX_DEPTH, 'levels of nesting');
}
