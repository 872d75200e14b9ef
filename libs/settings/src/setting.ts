import type { Parser } from './values';

export interface Setting<T> {
  variable: string;
  parse: Parser<T>;
  /** What it is, in Markdown, for the reference page. */
  about: string;
  /** Absent for a setting that is required. `shown` is the default as the reference page gives it. */
  fallback?: { value: T; shown: string };
  /** An empty value is parsed. For any other setting it counts as unset. */
  mayBeEmpty?: true;
  /** Only this runtime reads it. With the other it has no value, and is refused if it is set. */
  runtime?: 'process' | 'kubernetes';
  /** Its value is never shown. */
  secret?: true;
  /** It names a file with a secret, whose content may be given by mistake. Only a path is shown. */
  secretFile?: true;
}

export function required<T>(name: string, parse: Parser<T>, about: string): Setting<T> {
  return { variable: `EBBTIDE_${name}`, parse, about };
}

export function optional<T>(
  name: string,
  parse: Parser<T>,
  about: string,
  shown = 'none',
): Setting<T | undefined> {
  return { ...required(name, parse, about), fallback: { value: undefined, shown } };
}

export function preset<T>(name: string, parse: Parser<T>, text: string, about: string): Setting<T> {
  return {
    ...required(name, parse, about),
    fallback: { value: parse(text), shown: text ? `\`${text}\`` : 'none' },
  };
}

/** A file that takes the place of a value that ships. */
export function shipped<T>(name: string, parse: Parser<T>, value: T, about: string): Setting<T> {
  return { ...required(name, parse, about), fallback: { value, shown: 'see below' } };
}

export function mayBeEmpty<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, mayBeEmpty: true };
}

/** Marks each of the settings as one runtime's. */
export function ofRuntime<S extends Record<string, Setting<unknown>>>(
  runtime: Setting<unknown>['runtime'],
  settings: S,
): S {
  return Object.fromEntries(
    Object.entries(settings).map(([name, each]) => [name, { ...each, runtime }]),
  ) as S;
}

export function secret<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, secret: true };
}

export function secretFile<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, secretFile: true };
}
