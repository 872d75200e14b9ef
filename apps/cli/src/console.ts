import type { Command } from 'commander';
import { hasBrowser, openBrowser } from './accounts/browser';
import { connect } from './gateway';
import { outputOption, plain, printData, progress, type OutputOptions } from './output';
import { isInteractive } from './prompts';

export function addConsoleCommand(program: Command): void {
  program
    .command('console')
    .description('open the web console in a browser, signed in, and print its address')
    .option('--no-browser', 'only print the address')
    .addOption(outputOption())
    .action(async (options: OutputOptions & { browser: boolean }) => {
      const { url } = await (await connect()).createLink();
      if (printData({ url }, options)) return;
      process.stdout.write(`${plain(url)}\n`);
      progress('This address works once. Whoever opens it is signed in as you.');
      // The address works only once, so don't open it if a script asked for it.
      if (options.browser && isInteractive() && process.stdout.isTTY && hasBrowser()) openBrowser(url);
    });
}
