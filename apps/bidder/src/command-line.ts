import { parseArgs } from 'node:util';
import { FLAGS } from './flags';

export const PASSWORD_VARIABLE = 'EBB_BIDDER_PASSWORD';

export interface CommandLine {
  verb: 'start' | 'stop' | 'check' | 'help';
  file: string | undefined;
  /** Each flag's values, one for each time that it was given. */
  flags: Map<string, string[]>;
  errors: string[];
}

const row = (left: string, right: string): string => `  ${left.padEnd(28)}  ${right}`;

export const HELP = `Usage: ebb bidder [stop | check] [--config FILE] [flags]

Rents this machine out on the compute market, as root. Guests outlive the bidder's exit, and its
next start takes them back. It needs --account, --url, --serve and a password, which comes from
--password-file, ${PASSWORD_VARIABLE} or the configuration file.

Commands:
${row('stop', 'end the bidder and its guests, remove its bridge, withdraw its offering')}
${row('check', 'print the settings that would apply, and change nothing')}

Flags:
${row('--config FILE', 'settings in YAML or JSON, at most 1 MiB. Flags override them')}
${[...FLAGS].map(([name, { value = '', help }]) => row(`--${name} ${value}`, help)).join('\n')}
${row('-h, --help', 'show this')}
`;

/** Collects every error. No error quotes a value, because it may be a password. */
export function parseCommandLine(args: string[]): CommandLine {
  const takesValue = (name: string): boolean => name === 'config' || FLAGS.get(name)?.value !== undefined;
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
        (takesValue(before.name) || !FLAGS.has(before.name));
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
    else if (name !== 'config' && !FLAGS.has(name))
      errors.push(`${rawName.slice(0, 64)} is not a flag. --help lists them`);
    else if (takesValue(name) !== (value !== undefined))
      errors.push(`${rawName} ${takesValue(name) ? 'needs a' : 'takes no'} value`);
    else flags.set(name, [...(flags.get(name) ?? []), value ?? '']);
  });
  const verb = words[0] === 'stop' || words[0] === 'check' ? words[0] : 'start';
  if (verb !== 'start') words.shift();
  // A bare word that looks like a path is the configuration file. Any other word is probably a mistyped command.
  const files = [...(flags.get('config') ?? []), ...words.filter((word) => /[./]/.test(word))];
  if (files.length > 1) errors.push('Give only one configuration file');
  if (words.some((word) => !files.includes(word)))
    errors.push('The only commands are stop and check. Separate the values of a list by commas');
  flags.delete('config');
  return { verb: help ? 'help' : verb, file: files[0], flags, errors };
}
