import { AUDIT_TAIL, MAX_KEPT_BACKUPS, MAX_WAKES_PER_DAY } from '../constants';
import { LABEL_RULES } from '../labels';
import { MAX_NODES_LIMIT } from '../names';
import {
  Is,
  IsDuration,
  IsFlag,
  IsLike,
  IsLines,
  IsName,
  IsNested,
  IsText,
  IsUid,
  IsWhole,
  Keeps,
  Optional,
  Unsettable,
} from '../payload';
import type { ClusterSpec, Grant } from '../resources/cluster';
import { CLUSTER_RULES } from './cluster-rules';
import { SCALING_RULES } from './scaling';

export const AGENT_LOG = { lines: 20, lineLength: 400 } as const;

export class ClusterName {
  @IsName() name!: string;
}

export class Spare {
  @Optional() @Keeps(SCALING_RULES.spareCpu) cpu?: string;
  @Optional() @Keeps(SCALING_RULES.spareMemory) memory?: string;
}

export class BackupSchedule {
  @Optional() @Keeps(CLUSTER_RULES.backupEvery) every?: string;
  @Optional() @IsWhole(1, MAX_KEPT_BACKUPS) keep?: number;
}

export class CreateClusterRequest extends ClusterName {
  @Optional() @Keeps(CLUSTER_RULES.version) version?: string;
  @Optional() @Keeps(CLUSTER_RULES.sleepAfter) sleepAfter?: string;
  @Optional() @Keeps(CLUSTER_RULES.sleepAfter) idleAfter?: string;
  @Optional() @IsWhole(0, MAX_WAKES_PER_DAY) maxWakesPerDay?: number;
  @Optional() @IsNested(BackupSchedule) backups?: BackupSchedule;
  @Optional() @Keeps(CLUSTER_RULES.externalSecrets) externalSecrets?: ClusterSpec['externalSecrets'];
  @Optional() @IsFlag() keepLogs?: boolean;
  @Optional() @Keeps(LABEL_RULES.labels) labels?: Record<string, string>;
  /** The cluster is deleted this long from now. */
  @Optional() @Keeps(CLUSTER_RULES.ttl) ttl?: string;
  /** While true, the cluster can't be deleted. It excludes a TTL. */
  @Optional() @IsFlag() protected?: boolean;
  @Optional() @IsDuration() hold?: string;
  @Optional() @IsWhole(1, MAX_NODES_LIMIT) maxNodes?: number;
  @Optional() @Keeps(SCALING_RULES.nodeLifetime) nodeLifetime?: string;
  @Optional() @Keeps(SCALING_RULES.price) maxPricePerHour?: number;
  @Optional() @IsNested(Spare) spare?: Spare;
  @Optional() @Keeps(SCALING_RULES.operatorKinds) operatorKinds?: string[];
}

export class SpareChange {
  @Unsettable() @Keeps(SCALING_RULES.spareCpu) cpu?: string | null;
  @Unsettable() @Keeps(SCALING_RULES.spareMemory) memory?: string | null;
}

/** A merge patch of a cluster's `spec.scaling`. */
export class ScalingChange {
  @Unsettable() @IsDuration() hold?: string | null;
  @Unsettable() @IsWhole(1, MAX_NODES_LIMIT) maxNodes?: number | null;
  @Unsettable() @Keeps(SCALING_RULES.nodeLifetime) nodeLifetime?: string | null;
  @Unsettable() @Keeps(SCALING_RULES.price) maxPricePerHour?: number | null;
  @Unsettable() @IsNested(SpareChange) spare?: SpareChange | null;
  @Unsettable() @Keeps(SCALING_RULES.operatorKinds) operatorKinds?: string[] | null;
}

export class BackupScheduleChange {
  @Unsettable() @Keeps(CLUSTER_RULES.backupEvery) every?: string | null;
  @Unsettable() @IsWhole(1, MAX_KEPT_BACKUPS) keep?: number | null;
}

/** The changes that a tenant can make to a cluster. Omitted fields are unchanged. */
export class ClusterUpdate extends ScalingChange {
  /** True also wakes a cluster that sleeps. */
  @Optional() @IsFlag() running?: boolean;
  @Optional() @Keeps(CLUSTER_RULES.version) version?: string;
  @Unsettable() @Keeps(CLUSTER_RULES.sleepAfter) sleepAfter?: string | null;
  @Unsettable() @Keeps(CLUSTER_RULES.sleepAfter) idleAfter?: string | null;
  @Unsettable() @IsWhole(0, MAX_WAKES_PER_DAY) maxWakesPerDay?: number | null;
  @Unsettable() @IsNested(BackupScheduleChange) backups?: BackupScheduleChange | null;
  @Unsettable() @Keeps(CLUSTER_RULES.externalSecrets) externalSecrets?: ClusterSpec['externalSecrets'] | null;
  @Unsettable() @IsFlag() keepLogs?: boolean | null;
  /** These are merged into the cluster's labels. A null value removes its label. */
  @Optional() @Keeps(LABEL_RULES.change) labels?: Record<string, string | null>;
  /** The cluster is deleted this long from now, in place of any earlier TTL. */
  @Unsettable() @Keeps(CLUSTER_RULES.ttl) ttl?: string | null;
  @Optional() @IsFlag() protected?: boolean;
}

export class UpgradeRequest {
  /** Defaults to the next minor version. */
  @Optional() @Keeps(CLUSTER_RULES.version) version?: string;
}

export class AuditQuery {
  @Optional()
  @Is(
    `a whole number from 1 to ${AUDIT_TAIL.most}`,
    (value) => typeof value === 'string' && /^[1-9]\d*$/.test(value) && Number(value) <= AUDIT_TAIL.most,
  )
  tail?: string;
}

/** Creates a grant, unless a valid one with this name exists. */
export class GrantRequest {
  /** Defaults to `owner`. */
  @Optional() @IsName() name?: string;
  @Optional() @Keeps(CLUSTER_RULES.role) role?: Grant['role'];
  @Optional() @Keeps(CLUSTER_RULES.ttl) ttl?: string;
}

export class GrantName extends ClusterName {
  @IsName() grant!: string;
}

/** A guest's actual CPU in millicores and memory in bytes. */
export class Hardware {
  @IsWhole(0, Number.MAX_SAFE_INTEGER) cpu!: number;
  @IsWhole(0, Number.MAX_SAFE_INTEGER) memory!: number;
}

export class AgentLogRequest {
  @IsUid() claimUid!: string;
  @IsLines(AGENT_LOG.lines, AGENT_LOG.lineLength) lines!: string[];
  @Optional() @IsText(AGENT_LOG.lineLength) failure?: string;
}

export class UnsupportedArchitectureRequest {
  @IsUid() claimUid!: string;
  /** As in the label `kubernetes.io/arch`. */
  @IsLike(/^[a-z0-9_]{1,32}$/, 'a CPU architecture, such as arm64') architecture!: string;
}

export class JoinRequest {
  @IsUid() claimUid!: string;
  /** A P-256 key that the guest made, as PEM. */
  @IsText(1_024) publicKey!: string;
  @Optional() @IsNested(Hardware) hardware?: Hardware;
}
