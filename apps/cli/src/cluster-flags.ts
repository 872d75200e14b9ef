import {
  CLUSTER_RULES,
  MAX_KEPT_BACKUPS,
  type ClusterSpec,
  type ClusterUpdate,
  type CreateClusterRequest,
} from '@ebbtide/sdk';
import { Option, type Command } from 'commander';
import { checked, NONE, orNone, type Flag } from './flags';
import { wholeNumber } from './output';
import { addScalingFlags, changeOf, initialScalingOf, type ScalingFlags } from './scaling-flags';

export interface ClusterFlags extends ScalingFlags {
  version?: string;
  sleepAfter?: string;
  backupEvery?: string;
  backupKeep?: Flag<number>;
  externalSecrets?: Flag<ClusterSpec['externalSecrets']>;
}

export function versionOption(description: string): Option {
  return new Option('--version <minor>', description).argParser((text) =>
    checked(CLUSTER_RULES.version, text),
  );
}

/** The flags that `create` and `set` share. */
export function addClusterFlags(command: Command): Command {
  return addScalingFlags(command)
    .addOption(versionOption('the Kubernetes minor version, such as 1.33'))
    .option(
      '--sleep-after <duration>',
      "how long the control plane stays awake with no nodes, pods to run or requests, or `never` (default: the operator's, 10m)",
      orNone((text) => checked(CLUSTER_RULES.sleepAfter, text)),
    )
    .option(
      '--backup-every <duration>',
      "how often the installation stores a backup, or `never` (default: the operator's, 24h)",
      orNone(backupEvery),
    )
    .option(
      '--backup-keep <count>',
      "how many stored backups are kept (default: the operator's)",
      orNone(wholeNumber(1, MAX_KEPT_BACKUPS)),
    )
    .option(
      '--external-secrets <mode>',
      "whether the External Secrets Operator runs: on, off, or auto to start it with the first secret (default: the operator's, auto)",
      orNone((text) => checked(CLUSTER_RULES.externalSecrets, text)),
    );
}

/** The update for an existing cluster, where `none` unsets a field. */
export function updateOf(flags: ClusterFlags): ClusterUpdate {
  return { ...changeOf(flags), ...settingsOf(flags, null) };
}

/** The request for a new cluster, where `none` is the same as omitting the flag. */
export function requestOf(name: string, flags: ClusterFlags): CreateClusterRequest {
  return { name, ...initialScalingOf(flags), ...settingsOf(flags, undefined) };
}

interface Settings<Unset> {
  version?: string;
  sleepAfter?: string | Unset;
  backups?: { every?: string | Unset; keep?: number | Unset };
  externalSecrets?: ClusterSpec['externalSecrets'] | Unset;
}

function settingsOf<Unset>(flags: ClusterFlags, unset: Unset): Settings<Unset> {
  const value = <T>(flag: Flag<T>): T | Unset => (flag === NONE ? unset : flag);
  const backups = { every: value(flags.backupEvery), keep: value(flags.backupKeep) };
  return {
    version: flags.version,
    sleepAfter: value(flags.sleepAfter),
    externalSecrets: value(flags.externalSecrets),
    backups: backups.every === undefined && backups.keep === undefined ? undefined : backups,
  };
}

function backupEvery(text: string): string {
  const rule = {
    ...CLUSTER_RULES.backupEvery,
    expected: 'a duration from 1m to 8760h, such as 24h, or never',
  };
  return checked(rule, text === 'never' ? '0' : text);
}
