import { DEFAULTS, settingsSchema } from '../config';
import { isMap } from '../config-file';
import { FLAGS } from '../flags';

/** The values of the flags, whether they were on the command line or are answers to questions. */
export type FlagValues = Map<string, string[]>;

export function driverOf(flags: FlagValues): string {
  return flags.get('driver')?.at(-1) ?? DEFAULTS.driver;
}

/** The content of a configuration file that means the same as the flags. */
export function settingsOf(flags: FlagValues): Record<string, unknown> {
  const settings: Record<string, unknown> = {};
  for (const [name, flag] of FLAGS) {
    const texts = flags.get(name);
    if (!texts) continue;
    const read = flag.read(texts);
    const isNumber = ['COUNT', 'PORT', 'USD'].includes(flag.value ?? '') && /^\d*\.?\d+$/.test(String(read));
    const value = isNumber ? Number(read) : read;
    const [key = '', inner] = fieldOf(name, flags).split('.');
    const section = settings[key];
    settings[key] = inner ? { ...(isMap(section) && section), [inner]: value } : value;
  }
  return settings;
}

/** What is wrong with one flag's value, whatever else is missing. */
export function problemWith(name: string, flags: FlagValues): string | undefined {
  const field = `${fieldOf(name, flags)}.`;
  const { error } = settingsSchema.safeParse(settingsOf(flags));
  return error?.issues.find(({ path }) => `${path.join('.')}.`.startsWith(field))?.message;
}

export function listOf(name: string, flags: FlagValues): string[] {
  return (FLAGS.get(name)?.read(flags.get(name) ?? []) ?? []) as string[];
}

function fieldOf(name: string, flags: FlagValues): string {
  return FLAGS.get(name)?.field.replace('*', driverOf(flags)) ?? name;
}
