import { hasBrowser, openBrowser } from './accounts/browser';
import type { EbbCommand } from './ebb-command';
import { printData, progress, type OutputOptions } from './output';
import { isInteractive } from './prompts';
import { plain } from './text';

export function addConsoleCommand(program: EbbCommand): void {
  program
    .subcommand('console', 'open the web console in a browser, signed in, and print its address')
    .option('--no-browser', 'only print the address')
    .gatewayAction(async (gateway, options: OutputOptions & { browser: boolean }) => {
      const { url } = await gateway.createLink();
      if (printData({ url }, options)) return;
      process.stdout.write(`${plain(url)}\n`);
      progress('This address works once. Whoever opens it is signed in as you.');
      // The address works only once, so don't open it if a script asked for it.
      if (options.browser && isInteractive() && process.stdout.isTTY && hasBrowser()) openBrowser(url);
    });
}
