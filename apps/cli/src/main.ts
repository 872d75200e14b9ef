import { messageOf } from '@ebbtide/sdk';
import { describeFailure, printError } from './failure';
import { createProgram } from './program';
import { endInput } from './prompts';

// A reader that has gone, such as `head`, must not keep a stack from being taken down.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
process.on('uncaughtException', (error) => {
  printError(messageOf(error));
  process.exit(1);
});

const given = process.argv.slice(2);
// Not an option of the program, which would take it from the commands that have their own.
const words = given[0] === '--version' ? ['version', ...given.slice(1)] : given;

void createProgram()
  .parseAsync(words, { from: 'user' })
  .catch(async (error: unknown) => {
    process.exitCode ||= 1;
    printError(await describeFailure(error, words));
  })
  .finally(endInput);
