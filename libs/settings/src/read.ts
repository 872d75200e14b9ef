import { isAbsolute } from 'node:path';
import { messageOf } from '@ebbtide/sdk';
import { closest, distance } from 'fastest-levenshtein';
import { CATALOG, type SettingName, type Settings } from './catalog';
import { errorsOfPairs } from './pairs';
import type { Environment, Setting } from './setting';

export type { Environment };

const MAX_LENGTH = 65_536;
const VARIABLES = Object.values(CATALOG).map(({ variable }) => variable);

export class SettingsError extends Error {
  override readonly name = 'SettingsError';

  constructor(faults: string[]) {
    super(`Bad settings:\n${faults.map((fault) => `  ${fault}`).join('\n')}`);
  }
}

/** Reads the named settings, and reports all errors at once. */
export function readSettings<K extends SettingName>(env: Environment, names: readonly K[]): Settings<K> {
  const faults = Object.keys(env)
    .filter((variable) => variable.startsWith('EBBTIDE_') && !VARIABLES.includes(variable))
    .map((variable) => {
      const guess = closest(variable, VARIABLES);
      return `${variable} is not a setting.${distance(variable, guess) <= 4 ? ` Did you mean ${guess}?` : ''}`;
    });
  const values = names.map((name) => {
    try {
      return [name, valueOf(CATALOG[name], env)];
    } catch (error) {
      faults.push(messageOf(error));
      return [name, undefined];
    }
  });
  const settings = Object.fromEntries(values) as Settings<K>;
  faults.push(...errorsOfPairs(settings, env));
  if (faults.length > 0) throw new SettingsError(faults);
  return settings;
}

/** Checks whichever settings the environment has, for a program that only passes them on. */
export function checkSettings(env: Environment): void {
  readSettings(
    env,
    (Object.keys(CATALOG) as SettingName[]).filter((name) => givenText(CATALOG[name], env) !== undefined),
  );
}

/** The trimmed value, or undefined if the setting counts as unset. */
export function givenText({ variable, mayBeEmpty }: Setting<unknown>, env: Environment): string | undefined {
  const text = env[variable]?.trim();
  return text || mayBeEmpty ? text : undefined;
}

function valueOf(setting: Setting<unknown>, env: Environment): unknown {
  const { variable, parse, fallback } = setting;
  const text = givenText(setting, env);
  if (
    setting.runtime &&
    (setting.runtime === 'kubernetes') !== (givenText(CATALOG.runtime, env) === 'kubernetes')
  ) {
    if (text === undefined) return undefined;
    throw new Error(
      `${variable} must be unset: it is only for ${CATALOG.runtime.variable}=${setting.runtime}.`,
    );
  }
  if (text === undefined) {
    if (fallback) return fallback.value;
    throw new Error(`${variable} is required.`);
  }
  if (text.length > MAX_LENGTH) throw new Error(`${variable} must have at most ${MAX_LENGTH} characters.`);
  try {
    return parse(text);
  } catch (cause) {
    throw new Error(`${variable}${shown(setting, text)} ${messageOf(cause)}.`, { cause });
  }
}

/** `="value"`, without what may be a secret. */
function shown({ secret, secretFile }: Setting<unknown>, text: string): string {
  if (secret || (secretFile && !isAbsolute(text)) || text.includes('PRIVATE KEY')) return '';
  // A URL may carry a password before its host, also where the scheme was left out, and a token in its query.
  const masked = isAbsolute(text) ? text : text.replace(/^(\w+:\/\/)?.*@/s, '$1…@').replace(/\?.+/s, '?…');
  return `=${JSON.stringify(masked.slice(0, 256))}`;
}
