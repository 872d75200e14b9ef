import type { Command, Option } from 'commander';
import { pathOf } from '../help';

/** The commands whose first argument is an existing cluster. */
const ON_A_CLUSTER =
  /^(cluster (?!create|restore$|list)|secret |image |nodes|logs|volumes|explain|credential)/;

/** The completions for the last word. */
export async function candidates(
  program: Command,
  words: string[],
  clusters: () => Promise<string[]>,
): Promise<string[]> {
  const last = words.at(-1) ?? '';
  let command = program;
  let awaited: Option | undefined;
  const given: string[] = [];
  const options = (): Option[] => [...command.createHelp().visibleOptions(command), ...program.options];
  const optionOf = (flag: string): Option | undefined =>
    options().find(({ short, long }) => flag === short || flag === long);
  for (const word of words.slice(0, -1)) {
    const inner = command.commands.find((each) => each.name() === word);
    if (awaited) awaited = undefined;
    else if (word.startsWith('-')) awaited = optionOf(word)?.required ? optionOf(word) : undefined;
    else if (inner) command = inner;
    else if (word !== 'help' || command.commands.length === 0) given.push(word);
  }

  const all = async (): Promise<readonly string[]> => {
    if (awaited) return awaited.argChoices ?? [];
    const flag = /^(--[^=]+)=/.exec(last)?.[1];
    if (flag) return (optionOf(flag)?.argChoices ?? []).map((choice) => `${flag}=${choice}`);
    if (last.startsWith('-')) return options().flatMap(({ long }) => long ?? []);
    const inner = command.createHelp().visibleCommands(command);
    if (inner.length > 0) return given.length > 0 ? [] : inner.map((each) => each.name());
    const path = pathOf(command);
    const verbs = path === 'kubeconfig' ? ['list', 'revoke'] : [];
    if (given.length === 0 && (verbs.length > 0 || ON_A_CLUSTER.test(path)))
      return [...verbs, ...(await clusters())];
    if (given.length === 1 && verbs.includes(given[0] ?? '')) return clusters();
    return command.registeredArguments[given.length]?.argChoices ?? [];
  };
  return [...new Set(await all())].filter((each) => each.startsWith(last));
}
