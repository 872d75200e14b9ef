import type { ServiceName } from '@ebbtide/sdk';
import { listOf, type Parser } from './values';

export type Environment = Record<string, string | undefined>;
type Runtime = 'process' | 'kubernetes';
type Services = readonly ServiceName[];

export interface Setting<T> {
  variable: string;
  parse: Parser<T>;
  /** The description for the reference page, in Markdown. */
  about: string;
  /** Absent for a setting that is required. `shown` is the default as the reference page gives it. */
  fallback?: { value: T; shown: string };
  /** If set, an empty value is parsed. Otherwise an empty value counts as unset. */
  mayBeEmpty?: true;
  /** Only this runtime reads it. With the other it has no value, and is refused if it is set. */
  runtime?: Runtime;
  /** The services that read it. The settings of one group share this array. */
  services?: Services;
  /** Its value is never shown. */
  secret?: true;
  /**
   * The value is the path of a secret file. Errors show it only if it is a path, in case the content was given by
   * mistake.
   */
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

/** A comma-separated list, which is empty by default. */
export function list<T>(name: string, item: Parser<T>, about: string): Setting<T[]> {
  return preset(name, listOf(item), '', about);
}

/** A setting that names a file which replaces a built-in default. */
export function shipped<T>(name: string, parse: Parser<T>, value: T, about: string): Setting<T> {
  return { ...required(name, parse, about), fallback: { value, shown: 'see below' } };
}

export function mayBeEmpty<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, mayBeEmpty: true };
}

type Group = Record<string, Setting<unknown>>;

/** Records which services read a group of settings. */
export function readBy<S extends Group>(services: Services, settings: S, runtime?: Runtime): S {
  const entries = Object.entries(settings).map(([name, each]) => [name, { ...each, services, runtime }]);
  return Object.fromEntries(entries) as S;
}

/** Like `readBy`, for settings that are valid only in one runtime. */
export function readIn<S extends Group>(runtime: Runtime, services: Services, settings: S): S {
  return readBy(services, settings, runtime);
}

export function secret<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, secret: true };
}

export function secretFile<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, secretFile: true };
}
