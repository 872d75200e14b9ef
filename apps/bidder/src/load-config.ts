import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { TOKEN_VARIABLE, tokenReader } from './cloud/api-token';
import { PASSWORD_VARIABLE, type CommandLine } from './command-line';
import { completeConfig, DEFAULTS, DRIVERS, settingsSchema, type Config } from './config';
import { isMap, readConfigFile, readText } from './config-file';
import { FLAGS } from './flags';

const MAX_ERRORS_SHOWN = 30;

/**
 * Loads the configuration file, with flags overriding it. The error lists every invalid setting and where it was given.
 */
export function loadConfig(commandLine: CommandLine, env: NodeJS.ProcessEnv): Config {
  const { file, flags } = commandLine;
  const errors = [...commandLine.errors];
  let given: Record<string, unknown>;
  try {
    given = { account: {}, ...(file !== undefined && readConfigFile(file)) };
  } catch (error) {
    throw settingsError([...errors, `${file || '--config'} ${(error as Error).message}`]);
  }
  const named = flags.get('driver')?.at(-1) ?? given['driver'] ?? DEFAULTS.driver;
  const driver = DRIVERS.find((each) => each === named);
  if (driver) errors.push(...otherDriverErrors(driver, given, commandLine));
  for (const [name, flag] of FLAGS) {
    const texts = flags.get(name);
    if (texts && (!driver || isFor(driver, name)))
      override(given, flag.field.replace('*', driver ?? DEFAULTS.driver), flag.read(texts));
  }
  if (driver === 'digitalocean') given[driver] ??= {};
  const settings = settingsSchema.safeParse(given, { reportInput: true });
  errors.push(...(settings.error?.issues ?? []).flatMap((issue) => describe(issue, commandLine)));
  const token = driver === 'digitalocean' ? findToken(given[driver], commandLine, env) : {};
  if (token.problem) errors.push(token.problem);
  const password = findPassword(isMap(given['account']) ? given['account'] : {}, commandLine, env);
  if (typeof password !== 'string') throw settingsError([...errors, password.problem]);
  if (!settings.success || errors.length > 0) throw settingsError(errors);
  return completeConfig(settings.data, password, token.read);
}

/**
 * Errors for settings of a driver that is not in use. Ignoring an `egress: false` there would give guests internet
 * access.
 */
function otherDriverErrors(
  driver: string,
  given: Record<string, unknown>,
  { file, flags }: CommandLine,
): string[] {
  const local = [...flags.keys()]
    .filter((name) => FLAGS.get(name)?.field.startsWith('*.') && !isFor(driver, name))
    .map((name) => `--${name} is for guests on this machine, and the driver is ${driver}`);
  const others = DRIVERS.filter((other) => other !== driver).flatMap((other) => {
    const names = [...flags.keys()].filter((name) => FLAGS.get(name)?.field.startsWith(`${other}.`));
    const places = [
      ...(given[other] ? [`${file ?? 'the file'}: ${other}`] : []),
      ...names.map((name) => `--${name}`),
    ];
    return places.map((place) => `${place} is for the ${other} driver, and the driver is ${driver}`);
  });
  return [...local, ...others];
}

function isFor(driver: string, flag: string): boolean {
  const [section = ''] = FLAGS.get(flag)?.field.split('.') ?? [];
  if (section === '*') return driver !== 'digitalocean';
  return section === driver || !DRIVERS.some((other) => other === section);
}

/** As with the password, the flag overrides the environment variable, which overrides the configuration file. */
function findToken(
  section: unknown,
  commandLine: CommandLine,
  env: NodeJS.ProcessEnv,
): { read?: () => string; problem?: string } {
  const file = isMap(section) ? section['tokenFile'] : undefined;
  const variable = commandLine.flags.has('token-file') ? undefined : env[TOKEN_VARIABLE]?.trim();
  if (!variable && file === undefined)
    return {
      problem: `The API token is missing. Give --token-file, ${TOKEN_VARIABLE} or, in the file, digitalocean.tokenFile`,
    };
  const place = placeOf(['digitalocean', 'tokenFile'], commandLine);
  const read = tokenReader(variable ? { variable } : { file: String(file), place });
  try {
    read();
    return { read };
  } catch (error) {
    return { problem: (error as Error).message };
  }
}

function override(settings: Record<string, unknown>, field: string, value: unknown): void {
  const [key = '', inner] = field.split('.');
  const section = settings[key] ?? {};
  // A section that is not a map is left as it is, so that the schema rejects it.
  if (!inner) settings[key] = value;
  else if (isMap(section)) settings[key] = { ...section, [inner]: value };
}

/** `--password-file` overrides the environment variable, which overrides the configuration file. */
function findPassword(
  { appPassword, appPasswordFile }: Record<string, unknown>,
  commandLine: CommandLine,
  env: NodeJS.ProcessEnv,
): string | { problem: string } {
  const byFlag = commandLine.flags.has('password-file');
  const variable = env[PASSWORD_VARIABLE]?.trim();
  if (variable && !byFlag) return variable;
  if (typeof appPasswordFile !== 'string') {
    // The schema reports a value of the wrong type.
    if (appPassword !== undefined || appPasswordFile !== undefined) return String(appPassword);
    return {
      problem: `The password is missing. Give --password-file, ${PASSWORD_VARIABLE} or, in the file, account.appPassword`,
    };
  }
  const place = placeOf(['account', 'appPasswordFile'], commandLine);
  if (appPassword !== undefined && !byFlag)
    return { problem: `${place} and account.appPassword can't both be given` };
  try {
    const password = readText(appPasswordFile).trim();
    if (/^\P{Cc}{1,1024}$/u.test(password)) return password;
    throw new Error('must hold only the password, on one line of at most 1024 characters');
  } catch (error) {
    return { problem: `${place} names a file that ${(error as Error).message}` };
  }
}

function describe(issue: z.core.$ZodIssue, commandLine: CommandLine): string[] {
  if (issue.code === 'unrecognized_keys') {
    // Only a key's first word is shown: without a space after the colon, the value is a part of the key.
    const shown = issue.keys.map((key) =>
      key.replace(/^(\w{0,32})(.*)/s, (_, word: string, rest: string) => word + (rest && '…')),
    );
    return shown.map(
      (key) => `${commandLine.file ?? 'the file'}: ${[...issue.path, key].join('.')} is not a setting`,
    );
  }
  const place = placeOf(issue.path, commandLine);
  if (issue.input !== undefined) return [`${place} ${issue.message}`];
  const flag = flagFor(issue.path);
  return [`${place} is missing${flag && commandLine.file ? `. Give it there, or by --${flag}` : ''}`];
}

/** The flag or the field of the file by which a setting was given, or should have been. */
function placeOf(path: PropertyKey[], { file, flags }: CommandLine): string {
  const flag = flagFor(path);
  const index = path.find((part) => typeof part === 'number');
  if (flag && (flags.has(flag) || !file))
    return index === undefined ? `--${flag}` : `--${flag}: value ${index + 1}`;
  return `${file ?? 'the file'}: ${toDotPath(path)}`;
}

function flagFor(path: PropertyKey[]): string | undefined {
  const field = path.filter((part) => typeof part === 'string').join('.');
  return [...FLAGS].find(([, flag]) =>
    [field, field.replace(/^(sandbox|qemu)\./, '*.')].includes(flag.field),
  )?.[0];
}

function settingsError(errors: string[]): Error {
  const more = errors.length - MAX_ERRORS_SHOWN;
  const shown = [...errors.slice(0, MAX_ERRORS_SHOWN), ...(more > 0 ? [`There are ${more} more`] : [])];
  return new Error(
    ['Its settings are wrong:', ...shown.map((problem) => `  ${problem.replace(/\p{Cc}/gu, ' ')}.`)].join(
      '\n',
    ),
  );
}
