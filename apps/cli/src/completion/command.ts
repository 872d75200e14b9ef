import { Argument } from 'commander';
import type { EbbCommand } from '../ebb-command';
import { clusterNames } from '../gateway';
import { candidates } from './candidates';
import { SCRIPTS } from './scripts';

export function addCompletionCommands(program: EbbCommand): void {
  program
    .subcommand('completion', 'print the script that completes commands, flags and cluster names in a shell')
    .addArgument(new Argument('<shell>', 'your shell').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => void process.stdout.write(SCRIPTS[shell]));

  program.command('__complete [words...]', { hidden: true }).action(async (words: string[]) => {
    const named = words
      .flatMap((word) => word.split('='))
      .find((_, at, all) => all[at - 1] === '--installation');
    if (named) process.env['EBB_INSTALLATION'] = named;
    const found = await candidates(program, words, clusterNames);
    // Exit at once, so that an unresponsive gateway does not block the shell.
    process.stdout.write(found.map((word) => `${word}\n`).join(''), () => process.exit());
  });
}
