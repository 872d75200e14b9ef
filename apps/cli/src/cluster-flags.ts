import {
  CLUSTER_RULES,
  MAX_KEPT_BACKUPS,
  MAX_NODES_LIMIT,
  MAX_OPERATOR_KINDS,
  MAX_WAKES_PER_DAY,
  SCALING_RULES,
  type ClusterSpec,
  type ClusterUpdate,
  type CreateClusterRequest,
} from '@ebbtide/sdk';
import { InvalidArgumentError, Option } from 'commander';
import type { EbbCommand } from './ebb-command';
import { checked, duration, matching, NONE, orNone, type Flag } from './flags';
import { labelChanges, type LabelChanges } from './labels';
import { wholeNumber } from './output';

export interface ClusterFlags {
  hold?: string;
  maxNodes?: Flag<number>;
  nodeLifetime?: string;
  maxPrice?: Flag<number>;
  spareCpu?: string;
  spareMemory?: string;
  operatorKind?: Flag<string[]>;
  version?: string;
  sleepAfter?: string;
  idleAfter?: string;
  maxWakesPerDay?: Flag<number>;
  backupEvery?: string;
  backupKeep?: Flag<number>;
  externalSecrets?: Flag<ClusterSpec['externalSecrets']>;
  keepLogs?: Flag<boolean>;
  label?: LabelChanges;
  ttl?: string;
  protect?: boolean;
}

export function versionOption(description: string): Option {
  return new Option('--version <minor>', description).argParser(matching(CLUSTER_RULES.version));
}

/** The flags that `create` and `set` share. */
export function addClusterFlags(command: EbbCommand): EbbCommand {
  return command
    .option(
      '--hold <duration>',
      "how long an idle node is kept after its last pod ends (default: the operator's, 2m)",
      orNone(duration),
    )
    .option(
      '--max-nodes <count>',
      "the most nodes to rent (default: the operator's, 10)",
      orNone(wholeNumber(1, MAX_NODES_LIMIT)),
    )
    .option(
      '--node-lifetime <duration>',
      "how long a node is rented before it is replaced (default: the operator's, 24h)",
      orNone(matching(SCALING_RULES.nodeLifetime)),
    )
    .option(
      '--max-price <price>',
      "the most to pay an hour for all nodes, in the unit of the shapes' prices",
      orNone(price),
    )
    .option(
      '--spare-cpu <quantity>',
      'CPU to keep free, such as 500m or 2',
      orNone(matching(SCALING_RULES.spareCpu)),
    )
    .option(
      '--spare-memory <quantity>',
      'memory to keep free, such as 4Gi',
      orNone(matching(SCALING_RULES.spareMemory)),
    )
    .option(
      '--operator-kind <plural.group>',
      'a kind of custom resource; while one is unreconciled, not-demand pods such as its operator get a node (repeatable)',
      operatorKinds,
    )
    .addOption(versionOption('the Kubernetes minor version, such as 1.33'))
    .option(
      '--sleep-after <duration>',
      "how long the control plane stays awake with no nodes, pods to run or requests, or `never` (default: the operator's, 10m)",
      orNone(matching(CLUSTER_RULES.sleepAfter)),
    )
    .option(
      '--idle-after <duration>',
      'how long the cluster is unused before it hibernates, which stops its pods and releases its nodes until the next request (default: never)',
      orNone(matching(CLUSTER_RULES.sleepAfter)),
    )
    .option(
      '--max-wakes-per-day <count>',
      'how often Ingress and load balancer traffic may end a hibernation in one UTC day (default: no limit)',
      orNone(wholeNumber(0, MAX_WAKES_PER_DAY)),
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
      orNone(matching(CLUSTER_RULES.externalSecrets)),
    )
    .option(
      '--keep-logs <true|false>',
      "whether each container's last output is kept for `ebb logs` (default: true)",
      orNone(trueOrFalse),
    )
    .option('--label <key=value>', 'set a label, or remove one with `KEY-` (repeatable)', labelChanges)
    .option(
      '--ttl <duration>',
      'delete the cluster, with all its data, this long from now (default: never)',
      orNone(matching(CLUSTER_RULES.ttl)),
    )
    .option('--protect', 'refuse to delete the cluster until --no-protect; it excludes a TTL')
    .option('--no-protect', 'lift that protection');
}

/** The update for an existing cluster, where `none` unsets a field. */
export function updateOf(flags: ClusterFlags): ClusterUpdate {
  const value = <T>(flag: Flag<T>): T | null => (flag === NONE ? null : flag);
  const ifAnyGiven = <T extends object>(group: T): T | undefined =>
    Object.values(group).some((each) => each !== undefined) ? group : undefined;
  return {
    hold: value(flags.hold),
    maxNodes: value(flags.maxNodes),
    nodeLifetime: value(flags.nodeLifetime),
    maxPricePerHour: value(flags.maxPrice),
    spare: ifAnyGiven({ cpu: value(flags.spareCpu), memory: value(flags.spareMemory) }),
    operatorKinds: value(flags.operatorKind),
    version: flags.version,
    sleepAfter: value(flags.sleepAfter),
    idleAfter: value(flags.idleAfter),
    maxWakesPerDay: value(flags.maxWakesPerDay),
    externalSecrets: value(flags.externalSecrets),
    keepLogs: value(flags.keepLogs),
    labels: flags.label,
    ttl: value(flags.ttl),
    protected: flags.protect,
    backups: ifAnyGiven({ every: value(flags.backupEvery), keep: value(flags.backupKeep) }),
  };
}

/** The request for a new cluster, where `none` is the same as omitting the flag. */
export function requestOf(name: string, flags: ClusterFlags): CreateClusterRequest {
  if (Object.values(flags.label ?? {}).includes(null))
    throw new Error('A new cluster has no label to remove. Give each --label as KEY=VALUE.');
  const given = Object.entries(flags).filter(([, value]) => value !== NONE);
  return { name, ...updateOf(Object.fromEntries(given)) } as CreateClusterRequest;
}

function backupEvery(text: string): string {
  const rule = {
    ...CLUSTER_RULES.backupEvery,
    expected: 'a duration from 1m to 8760h, such as 24h, or never',
  };
  return checked(rule, text === 'never' ? '0' : text);
}

function trueOrFalse(text: string): boolean {
  if (text !== 'true' && text !== 'false') throw new InvalidArgumentError('It must be true or false.');
  return text === 'true';
}

function price(text: string): number {
  return checked(SCALING_RULES.price, /^(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : NaN);
}

function operatorKinds(text: string, before: Flag<string[]> | undefined): Flag<string[]> {
  if (before === NONE || (text === NONE && before))
    throw new InvalidArgumentError(`${NONE} must be given alone.`);
  if (text === NONE) return NONE;
  const kinds = [...new Set([...(before ?? []), checked(SCALING_RULES.operatorKind, text)])];
  if (kinds.length > MAX_OPERATOR_KINDS)
    throw new InvalidArgumentError(`Give at most ${MAX_OPERATOR_KINDS} different operator kinds.`);
  return kinds;
}
