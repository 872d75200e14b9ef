import { SYSTEM_PATH } from '@ebbtide/sandbox';
import { pino } from 'pino';
import { start, stop } from './bidder';
import { HELP, parseCommandLine } from './command-line';
import { isLocal } from './config';
import { loadConfig } from './load-config';
import { runSetup } from './setup/setup';

const FAILURES: Record<string, string> = { setup: 'was not set up', stop: "can't finish stopping" };

const commandLine = parseCommandLine(process.argv.slice(2));

async function main(): Promise<void> {
  if (commandLine.verb === 'help') return void process.stdout.write(HELP);
  if (commandLine.verb === 'setup') return runSetup(commandLine);
  const config = loadConfig(commandLine, process.env);
  if (commandLine.verb === 'check') {
    const shown = { ...config, account: { did: config.account.did } };
    return void process.stdout.write(`${JSON.stringify(shown, null, 2)}\n`);
  }
  if (isLocal(config) && process.getuid?.() !== 0)
    throw new Error('It needs root, to make namespaces, interfaces and mounts for its guests.');
  process.env['PATH'] = SYSTEM_PATH;
  // A line that a full disk refuses is dropped. With pino's own destination, it would end the process.
  const output = process.stdout.on('error', () => undefined);
  const log = pino({ base: { service: 'bidder' } }, output);
  if (commandLine.verb === 'stop') return stop(config, log);
  // With a handler, the process exits between synchronous steps and never in the middle of one.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      log.info(
        'Exiting. Any guests run on, until the next start takes them back or `ebb bidder stop` ends them',
      );
      process.exit(0);
    });
  }
  await start(config, log);
}

await main().catch((error: Error) => {
  const outcome = FAILURES[commandLine.verb] ?? "can't start";
  process.stderr.write(`The bidder ${outcome}. ${error.message}\n`);
  process.exit(1);
});
