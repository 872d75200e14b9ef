import type { KeyOptions } from './backup-files';
import type { RestoredVolume, StoredBackup } from '@ebbtide/sdk';
import { Option } from 'commander';
import { COLUMNS } from './cluster-columns';
import type { EbbCommand } from './ebb-command';
import { connect } from './gateway';
import { age, withProgress, print, progress, type Columns, type OutputOptions } from './output';
import { confirm, isInteractive, type YesOptions } from './prompts';
import { restoreCluster, restoreVolume, waitReporter } from './transfers';
import { waitForGoal, type WaitOptions } from './waiting';

/** Loaded only when asked for, so that the other commands start quickly. */
const files = (): Promise<typeof import('./backup-files')> => import('./backup-files');

const BACKUP_COLUMNS: Columns<StoredBackup> = {
  NAME: ({ name }) => name,
  AGE: ({ takenAt }) => age(takenAt),
  BYTES: ({ bytes }) => bytes,
  'VOLUME BYTES ADDED': ({ volumeBytes }) => volumeBytes,
  '+TAKEN': ({ takenAt }) => takenAt,
};

const RESTORED_COLUMNS: Columns<RestoredVolume> = {
  NAMESPACE: ({ namespace }) => namespace,
  CLAIM: ({ claim }) => claim,
  BACKUP: ({ stored }) => stored,
  BYTES: ({ bytes }) => bytes,
};

type RestoreOptions = KeyOptions & WaitOptions & OutputOptions & { file: string };
type RestoreVolumeOptions = OutputOptions & YesOptions & { stored: string; namespace: string };

export function keyFileOption(): Option {
  return new Option('--key-file <file>', "the backup's key (default: ~/.config/ebbtide/backup.key)").env(
    'EBB_BACKUP_KEY_FILE',
  );
}

export function addBackupCommands(cluster: EbbCommand): void {
  cluster
    .command('backup <name>')
    .description('write a cluster and its durable volumes to one encrypted file, without waking it')
    .requiredOption('-o, --output <file>', 'the file to write')
    .option(
      '--stored <backup>',
      'export a backup that `ebb cluster backups` lists, instead of taking a new one',
    )
    .addOption(keyFileOption())
    .action(async (name: string, options: KeyOptions & { output: string; stored?: string }) => {
      const { output, stored } = options;
      const gateway = await connect();
      await gateway.getCluster(name);
      const { writeBackup } = await files();
      await withProgress(
        `Backing up cluster ${name}`,
        writeBackup('cluster', output, options, (recipient, signal) =>
          gateway.backUp(name, { recipient, stored }, signal, waitReporter()),
        ),
      );
      progress(`Cluster ${name} is backed up in ${output}.`);
    });

  cluster
    .subcommand(
      'backups <name>',
      'list the backups that the installation keeps of a cluster and its volumes, daily by default',
    )
    .gatewayAction(async (gateway, name: string, options: OutputOptions) => {
      const whenEmpty = `None is stored yet. By default one is stored daily, and \`ebb cluster set ${name} --backup-every 6h\` changes that.`;
      print(await gateway.listBackups(name), options, BACKUP_COLUMNS, whenEmpty);
    });

  cluster
    .subcommand('restore <name>', 'create a new cluster, with its volumes, from a backup')
    .waitOptions('it is Ready')
    .requiredOption('-f, --file <file>', 'the backup')
    .addOption(keyFileOption())
    .gatewayAction(async (gateway, name: string, options: RestoreOptions) => {
      const { readBackup } = await files();
      const restored = await withProgress(
        `Restoring cluster ${name}`,
        restoreCluster(gateway, name, (signal, send) =>
          readBackup('cluster', options.file, options, send, signal),
        ),
      );
      if (options.wait) progress(`Cluster ${name} was made.`);
      print(await waitForGoal(gateway, restored, 'Ready', options), options, COLUMNS);
    });

  cluster
    .command('restore-volume <name> <claim>')
    .description("replace a PersistentVolumeClaim's data with that of a stored backup; stop its pods first")
    .requiredOption('--stored <backup>', 'a backup that `ebb cluster backups` lists')
    .option('-n, --namespace <namespace>', 'the namespace of the PersistentVolumeClaim', 'default')
    .yesOption()
    .gatewayAction(async (gateway, name: string, claim: string, options: RestoreVolumeOptions) => {
      const { stored, namespace } = options;
      // Fail before the confirmation prompt if the cluster does not exist.
      if (isInteractive()) await gateway.getCluster(name);
      const subject = `PersistentVolumeClaim ${namespace}/${claim}`;
      await confirm(
        `Replace all the data of ${subject} in cluster ${name} with that of backup ${stored}?`,
        options,
      );
      const restored = await withProgress(
        `Restoring ${subject}`,
        restoreVolume(gateway, name, { stored, namespace, claim }),
      );
      print(restored, options, RESTORED_COLUMNS);
    });
}
