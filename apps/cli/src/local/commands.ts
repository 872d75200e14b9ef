import { InvalidArgumentError, Option } from 'commander';
import { keyFileOption } from '../backup';
import type { KeyOptions } from '../backup-files';
import type { EbbCommand } from '../ebb-command';
import { wholeNumber } from '../output';
import type { DirOptions, UpFlags } from './actions';
import type { LogFlags } from './logs';

type Actions = typeof import('./actions');

/** Loads an action only when it runs, so that the client commands start quickly. */
function lazily(name: keyof Actions): (flags: UpFlags) => Promise<void> {
  return async (flags) => (await import('./actions'))[name](flags);
}

export function addLocalCommands(program: EbbCommand): void {
  const local = program.subcommand('local', 'run a whole installation on this machine');
  const command = (name: string, description: string): EbbCommand =>
    local
      .subcommand(name, description)
      .addOption(
        new Option(
          '--dir <folder>',
          "the stack's folder (default: .ebbtide in a checkout, or else ~/.local/share/ebbtide/stack)",
        )
          .env('EBB_LOCAL_DIR')
          .argParser(folder),
      );
  const starting = (name: string, description: string): EbbCommand =>
    command(name, description)
      .option('--detach', 'return once the stack is up, and leave it running')
      .option('--no-egress', 'give guests no internet access, so that only local images run')
      .addOption(
        new Option('--driver <name>', 'boot guests in namespaces, or as VMs')
          .choices(['sandbox', 'qemu'])
          .default('sandbox'),
      )
      .addOption(kubernetesOption())
      .option('--records-only', "run bidders that take no calls, and follow the PDS's stream")
      .option('--bidders <count>', 'how many bidders to run', wholeNumber(0, 8), 1);

  starting('up', 'start the stack, and take it down on Ctrl-C').printingAction(lazily('runUp'));
  starting(
    'demo',
    'start the stack, and demonstrate a pod on a rented node and an application that hibernates',
  )
    .addOption(new Option('--once', 'take the stack down afterwards').conflicts('detach'))
    .printingAction(lazily('runDemo'));
  command(
    'serve',
    'serve outside accounts at EBBTIDE_PUBLIC_URL, until stopped by a signal; rented nodes keep running',
  )
    .addOption(kubernetesOption())
    .action(lazily('runServe'));
  command('down', 'stop the stack, and keep its data').action(lazily('runDown'));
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
  command('env', 'print the exports that sign ebb in, and put kubectl and helm on PATH').printingAction(
    lazily('printEnv'),
  );
  command('ps', "list the stack's processes").printingAction(lazily('printProcesses'));
  command('logs', "print the logs of the stack's processes, also after it is down")
    .argument('[names...]', 'as `ebb local ps` lists them (default: all)')
    .option('--tail <count>', 'how many lines of each', wholeNumber(0, 100_000), 20)
    .option('-f, --follow', 'keep running, and print each new line')
    .printingAction(async (names: string[], flags: LogFlags) =>
      (await import('./logs')).printLogs(names, flags),
    );
  command('guests', 'list the guests that the bidders run').printingAction(lazily('printGuests'));
}

function kubernetesOption(): Option {
  return new Option(
    '--kubernetes <minors>',
    'offer these Kubernetes minor versions, such as 1.37 or 1.35,1.37, and download them if need be',
  ).env('EBB_KUBERNETES');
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
