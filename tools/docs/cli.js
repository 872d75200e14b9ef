import { code, page, prose, table } from './markdown.js';

/** @import { Command } from 'commander' */

/** @param {import('./sources.js').Sources} sources */
export function cliPage({ createProgram, examplesOf, pathOf, EXIT_CODES }) {
  const program = createProgram();
  const help = program.createHelp();
  /** @type {(command: Command) => Command[]} */
  const leaves = (command) =>
    command.commands.length === 0
      ? [command]
      : help
          .visibleCommands(command)
          .filter((each) => each.name() !== 'help')
          .flatMap(leaves);
  const flags = (/** @type {Command} */ { registeredArguments, options }) =>
    table(
      ['Argument or flag', 'Description'],
      [
        ...registeredArguments
          .filter(({ description }) => description)
          .map((each) => [code(each.name()), prose(help.argumentDescription(each))]),
        ...options.map((each) => [code(each.flags), prose(help.optionDescription(each))]),
      ],
    );
  const sentence = (/** @type {string} */ text) => prose(`${text.charAt(0).toUpperCase()}${text.slice(1)}.`);
  return page('Commands', 'apps/cli', [
    '[The command line](command-line.md) has the rules that the commands share. Every command takes `--help`, and:',
    flags(program),
    table(['Exit code', 'Meaning'], Object.entries(EXIT_CODES)),
    ...leaves(program).flatMap((command) => [
      `## ebb ${pathOf(command)}`,
      sentence(command.description()),
      `\`\`\`\n${help.commandUsage(command).replace(/\n +/g, '\n')}\n\`\`\``,
      flags(command),
      `\`\`\`sh\n${examplesOf(command).join('\n')}\n\`\`\``,
    ]),
  ]);
}
