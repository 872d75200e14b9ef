import { InvalidArgumentError, Option, type Command } from 'commander';
import { keyFileOption } from '../backup';
import type { KeyOptions } from '../backup-files';
import { outputOption, wholeNumber, type OutputOptions } from '../output';
import type { DirOptions, UpFlags } from './actions';
import type { LogFlags } from './logs';

/** Loaded only when asked for, so that the client commands start quickly. */
const actions = (): Promise<typeof import('./actions')> => import('./actions');

export function addLocalCommands(program: Command): void {
  const local = program.command('local').description('run a whole installation on this machine');
  const command = (name: string, description: string): Command =>
    local
      .command(name)
      .description(description)
      .addOption(
        new Option(
          '--dir <folder>',
          "the stack's folder (default: .ebbtide in a checkout, or else ~/.local/share/ebbtide/stack)",
        )
          .env('EBB_LOCAL_DIR')
          .argParser(folder),
      );
  const starting = (name: string, description: string): Command =>
    command(name, description)
      .option('--detach', 'return once the stack is up, and leave it running')
      .option('--no-egress', 'give guests no internet access, so that only local images run')
      .addOption(
        new Option('--driver <name>', 'boot guests in namespaces, or as VMs')
          .choices(['sandbox', 'qemu'])
          .default('sandbox'),
      )
      .option('--bidders <count>', 'how many bidders to run', wholeNumber(0, 8), 1)
      .addOption(outputOption());

  starting('up', 'start the stack, and take it down on Ctrl-C').action(async (flags: UpFlags) =>
    (await actions()).runUp(flags),
  );
  starting('demo', 'start the stack, and run one pod on a rented node as a demonstration')
    .addOption(new Option('--once', 'take the stack down afterwards').conflicts('detach'))
    .action(async (flags: UpFlags) => (await actions()).runDemo(flags));
  command(
    'serve',
    'serve outside accounts at EBBTIDE_PUBLIC_URL, until stopped by a signal; rented nodes keep running',
  ).action(async (flags: DirOptions) => (await actions()).runServe(flags));
  command('down', 'stop the stack, and keep its data').action(async (flags: DirOptions) =>
    (await actions()).runDown(flags),
  );
  command('backup', 'write the whole running stack to one encrypted file')
    .requiredOption('-o, --output <file>', 'the file to write')
    .addOption(keyFileOption())
    .action(async (flags: DirOptions & KeyOptions & { output: string }) =>
      (await import('./backup')).runBackup(flags),
    );
  command('restore', 'create a stack from a backup, in a folder that has none')
    .requiredOption('-f, --file <file>', 'the backup')
    .addOption(keyFileOption())
    .action(async (flags: DirOptions & KeyOptions & { file: string }) =>
      (await import('./backup')).runRestore(flags),
    );
  command('env', 'print the exports that sign ebb in, and put kubectl and helm on PATH')
    .addOption(outputOption())
    .action(async (flags: DirOptions & OutputOptions) => (await actions()).printEnv(flags));
  command('ps', "list the stack's processes")
    .addOption(outputOption())
    .action(async (flags: DirOptions & OutputOptions) => (await actions()).printProcesses(flags));
  command('logs', "print the logs of the stack's processes, also after it is down")
    .argument('[names...]', 'as `ebb local ps` lists them (default: all)')
    .option('--tail <count>', 'how many lines of each', wholeNumber(0, 100_000), 20)
    .option('-f, --follow', 'keep running, and print each new line')
    .addOption(outputOption())
    .action(async (names: string[], flags: LogFlags) => (await import('./logs')).printLogs(names, flags));
  command('guests', 'list the guests that the bidders run')
    .addOption(outputOption())
    .action(async (flags: DirOptions & OutputOptions) => (await actions()).printGuests(flags));
}

function folder(text: string): string {
  // The folder goes on PATH, and into lists that are separated by commas.
  if (text === '' || text.length > 1_024 || /[:,\p{Cc}]/u.test(text)) {
    throw new InvalidArgumentError(
      'It must be a path of 1 to 1024 characters, with no colon, comma or control character.',
    );
  }
  return text;
}
