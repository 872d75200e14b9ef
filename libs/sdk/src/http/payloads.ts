import { DID_HINT, DID_PATTERN, MAX_NODES_LIMIT } from '../names';
import { IsDuration, IsLike, IsName, IsText, IsUid, IsWhole, Optional } from '../payload';

export class SignInRequest {
  @IsLike(DID_PATTERN, DID_HINT) account!: string;
  /** An app password of the account. The gateway keeps it, to rent nodes in the account's name. */
  @IsText(256) appPassword!: string;
}

export class ClusterName {
  @IsName() name!: string;
}

export class CreateClusterRequest extends ClusterName {
  @Optional() @IsDuration() hold?: string;
  @Optional() @IsWhole(1, MAX_NODES_LIMIT) maxNodes?: number;
}

export class JoinRequest {
  @IsUid() claimUid!: string;
  /** A P-256 key that the guest made, as PEM. */
  @IsText(1_024) publicKey!: string;
}
