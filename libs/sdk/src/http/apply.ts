import { Type } from 'class-transformer';
import { ValidateNested } from 'class-validator';
import { MAX_APPLIED_CLUSTERS } from '../constants';
import { ID_PATTERN } from '../names';
import { Is, IsFlag, IsLike, Optional } from '../payload';
import type { Cluster } from '../resources/cluster';
import { CreateClusterRequest } from './payloads';

/**
 * All that an owner chooses for a cluster. An omitted field returns to its default, except for `version`, `running`,
 * `protected` and `backups.keep`, which stay as they are. A `ttl` that the cluster already has does not start again.
 */
export class ClusterDeclaration extends CreateClusterRequest {
  @Optional() @IsFlag() running?: boolean;
}

export class ApplyRequest {
  @ValidateNested({ each: true, message: 'must be an object' })
  @Is(
    `a list of 1 to ${MAX_APPLIED_CLUSTERS} objects`,
    (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      value.length <= MAX_APPLIED_CLUSTERS &&
      value.every((each) => each instanceof ClusterDeclaration),
  )
  @Type(() => ClusterDeclaration)
  clusters!: ClusterDeclaration[];
  /** If true, everything is checked and nothing is changed. */
  @Optional() @IsFlag() dryRun?: boolean;
}

export class DeletionQuery {
  /** The cluster's `spec.id`. If it is given, a newer cluster of the same name is not deleted. */
  @Optional() @IsLike(ID_PATTERN, "a cluster's id") id?: string;
}

export type FieldValue = string | number | boolean | string[];

/** A field of the Cluster, such as `spec.scaling.hold`. `from` or `to` is absent where the field is not set. */
export interface FieldChange {
  field: string;
  from?: FieldValue;
  to?: FieldValue;
}

export interface ApplyResult {
  name: string;
  action: 'created' | 'configured' | 'unchanged';
  changes: FieldChange[];
  /** The cluster as it was written. It is absent in a dry run. */
  cluster?: Cluster;
}
