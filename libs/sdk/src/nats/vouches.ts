import { DID_HINT, DID_PATTERN } from '../names';
import { IsFlag, IsLike } from '../payload';
import { AboutAccount } from './payloads';

export class VouchCommand extends AboutAccount {
  @IsLike(DID_PATTERN, DID_HINT) bidder!: string;
  /** True writes the account's vouch for the bidder, and false removes it. */
  @IsFlag() vouched!: boolean;
  /** Also replaces or removes a record that is not a plain vouch. */
  @IsFlag() force!: boolean;
}

export class VouchReply {
  changed!: boolean;
  /** A description of the record that was replaced or removed, if that was not a plain vouch. */
  discarded?: string;
}
