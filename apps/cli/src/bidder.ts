import { join } from 'node:path';
import type { Command } from 'commander';

/** The bidder is a program of its own, built beside this one. It reads its own flags, `--help` among them. */
export function addBidderCommand(program: Command): void {
  program
    .command('bidder')
    .description('rent this machine out on the compute market (`ebb bidder --help` lists the flags)')
    .argument('[flags...]')
    .helpOption(false)
    .allowUnknownOption()
    .action((flags: string[]) => {
      if (!process.execve) throw new Error('The bidder runs only on Linux.');
      // The bidder replaces this process, so signals and the exit status need no forwarding.
      process.execve(
        process.execPath,
        [process.execPath, join(import.meta.dirname, '../bidder/main.js'), ...flags],
        process.env,
      );
    });
}
