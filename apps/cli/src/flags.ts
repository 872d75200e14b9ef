import { DURATION_HINT, parseDuration, type Rule } from '@ebbtide/sdk';
import { InvalidArgumentError } from 'commander';

export const NONE = 'none';

export type Flag<T> = T | typeof NONE;

export function duration(text: string): string {
  if (parseDuration(text) === undefined) throw new InvalidArgumentError(`It must be ${DURATION_HINT}.`);
  return text;
}

export function orNone<T>(parse: (text: string) => T): (text: string) => Flag<T> {
  return (text) => (text === NONE ? NONE : parse(text));
}

export function checked<T>(rule: Rule, value: T): T {
  if (!rule.holds(value)) throw new InvalidArgumentError(`It must be ${rule.expected}.`);
  return value;
}

/** A parser for a flag whose text is passed on unchanged if it satisfies the rule. */
export function matching(rule: Rule): (text: string) => string {
  return (text) => checked(rule, text);
}
