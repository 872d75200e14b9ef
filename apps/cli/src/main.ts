import { messageOf } from '@ebbtide/sdk';
import { describeFailure, printError } from './failure';
import { createProgram } from './program';
import { endInput } from './prompts';

// Ignore EPIPE, so that a closed pipe, as with `head`, does not interrupt the shutdown of a local stack.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
process.on('uncaughtException', (error) => {
  printError(messageOf(error));
  process.exit(1);
});

const given = process.argv.slice(2);
// `--version` is not a global option, because it would shadow the `--version` of the subcommands.
const words = given[0] === '--version' ? ['version', ...given.slice(1)] : given;

void createProgram()
  .parseAsync(words, { from: 'user' })
  .catch(async (error: unknown) => {
    process.exitCode ||= 1;
    printError(await describeFailure(error, words));
  })
  .finally(endInput);
