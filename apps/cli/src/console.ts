import type { Command } from 'commander';
import { hasBrowser, openBrowser } from './accounts/browser';
import { connect } from './gateway';
import { outputOption, plain, printData, progress, type OutputOptions } from './output';
import { isInteractive } from './prompts';

export function addConsoleCommand(program: Command): void {
  program
    .command('console')
    .description('print an address that opens the web console, signed in, and open it')
    .option('--no-browser', 'only print it')
    .addOption(outputOption())
    .action(async (options: OutputOptions & { browser: boolean }) => {
      const { url } = await (await connect()).createLink();
      if (printData({ url }, options)) return;
      process.stdout.write(`${plain(url)}\n`);
      progress('It works once, and signs in as you whoever opens it.');
      // A browser would use up the address that a script asked for.
      if (options.browser && isInteractive() && process.stdout.isTTY && hasBrowser()) openBrowser(url);
    });
}
