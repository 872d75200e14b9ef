import { parseArgs } from 'node:util';
import { FLAGS, type Flag } from './flags';

export const PASSWORD_VARIABLE = 'EBB_BIDDER_PASSWORD';

export const SETUP_DEFAULTS = {
  config: '/etc/ebb-bidder/bidder.yaml',
  unit: '/etc/systemd/system/ebb-bidder.service',
};

const VERBS = ['setup', 'stop', 'check'] as const;

/** The flags that only `setup` takes. They are not settings. */
const SETUP_FLAGS = new Map<string, Pick<Flag, 'value' | 'help'>>([
  ['unit', { value: 'FILE', help: `the systemd unit to write (default: ${SETUP_DEFAULTS.unit})` }],
  ['overwrite', { help: 'replace files that exist with other content, without asking' }],
  ['handle-resolver', { value: 'URL', help: 'a PDS that resolves handles (default: DNS and HTTPS)' }],
]);
const ALL_FLAGS = new Map([...FLAGS, ...SETUP_FLAGS]);

export interface CommandLine {
  verb: 'start' | (typeof VERBS)[number] | 'help';
  file: string | undefined;
  /** Each flag's values, one for each time that it was given. */
  flags: Map<string, string[]>;
  errors: string[];
}

const row = (left: string, right: string): string => `  ${left.padEnd(28)}  ${right}`;

const rows = (flags: typeof SETUP_FLAGS): string =>
  [...flags].map(([name, { value = '', help }]) => row(`--${name} ${value}`, help)).join('\n');

export const HELP = `Usage: ebb bidder [setup | stop | check] [--config FILE] [flags]

Offers this machine, or droplets in a cloud, on the compute market. Guests on this machine need root.
They outlive the bidder's exit, and its next start takes them back. Begin with \`ebb bidder setup\`, or
give --account, --serve and a password, which comes from --password-file, ${PASSWORD_VARIABLE} or the
configuration file.

Commands:
${row('setup', 'ask for the settings, check them, and write them and a systemd unit')}
${row('stop', 'end the bidder and its guests, remove its bridge, withdraw its offering')}
${row('check', 'print the settings that would apply, and change nothing')}

Flags:
${row('--config FILE', 'settings in YAML or JSON, at most 1 MiB. Flags override them')}
${rows(FLAGS)}
${row('-h, --help', 'show this')}

Setup takes all of those flags, with handles as well as DIDs, and asks only for what they leave out.
It also takes these:
${row('--config FILE', `the file to write (default: ${SETUP_DEFAULTS.config})`)}
${rows(SETUP_FLAGS)}
`;

/** Collects every error. No error quotes a value, because it may be a password. */
export function parseCommandLine(args: string[]): CommandLine {
  const takesValue = (name: string): boolean => name === 'config' || ALL_FLAGS.get(name)?.value !== undefined;
  const { tokens } = parseArgs({ args, strict: false, tokens: true });
  const flags = new Map<string, string[]>();
  const words: string[] = [];
  const errors: string[] = [];
  let help = false;
  tokens.forEach((token, index) => {
    const [before, after] = [tokens[index - 1], tokens[index + 1]];
    if (token.kind === 'positional') {
      // A word after an unknown flag is treated as that flag's value.
      const isValue =
        before?.kind === 'option' &&
        before.value === undefined &&
        (takesValue(before.name) || !ALL_FLAGS.has(before.name));
      if (!isValue) words.push(token.value);
    }
    // Each letter of a word such as -abc is a token.
    if (token.kind !== 'option' || before?.index === token.index) return;
    const { name, rawName } = token;
    const value = token.value ?? (takesValue(name) && after?.kind === 'positional' ? after.value : undefined);
    if (name === 'help' || name === 'h') help = true;
    else if (/^(app-)?password$/.test(name))
      errors.push(
        `${rawName} is not a flag, because anyone on the machine could read it. Use --password-file or ${PASSWORD_VARIABLE}`,
      );
    else if (/^(api-)?token$/.test(name))
      errors.push(`${rawName} is not a flag, because anyone on the machine could read it. Use --token-file`);
    else if (name !== 'config' && !ALL_FLAGS.has(name))
      errors.push(`${rawName.slice(0, 64)} is not a flag. --help lists them`);
    else if (takesValue(name) !== (value !== undefined))
      errors.push(`${rawName} ${takesValue(name) ? 'needs a' : 'takes no'} value`);
    else flags.set(name, [...(flags.get(name) ?? []), value ?? '']);
  });
  const verb = VERBS.find((each) => each === words[0]) ?? 'start';
  if (verb !== 'start') words.shift();
  for (const name of SETUP_FLAGS.keys())
    if (verb !== 'setup' && flags.has(name)) errors.push(`--${name} is only for setup`);
  // A bare word that looks like a path is the configuration file. Any other word is probably a mistyped command.
  const files = [...(flags.get('config') ?? []), ...words.filter((word) => /[./]/.test(word))];
  if (files.length > 1) errors.push('Give only one configuration file');
  if (words.some((word) => !files.includes(word)))
    errors.push('The only commands are setup, stop and check. Separate the values of a list by commas');
  flags.delete('config');
  return { verb: help ? 'help' : verb, file: files[0], flags, errors };
}
