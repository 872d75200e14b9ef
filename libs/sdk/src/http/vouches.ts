import { IsLike, Optional } from '../payload';
import type { BidderReport } from './replies';

export class VouchQuery {
  /** `true` also replaces or removes a record that is not a plain vouch, such as a denouncement. */
  @Optional() @IsLike(/^(true|false)$/, 'true or false') force?: string;
}

/** What became of an account's vouch for a bidder. */
export interface VouchReport {
  /** The bidder's DID. */
  bidder: string;
  /** False if the account's repository already was as requested. */
  changed: boolean;
  /** A description of the record that was replaced or removed, if that was not a plain vouch. */
  discarded?: string;
  /** The bidder as the account now sees it. Absent if the account no longer knows it. */
  report?: BidderReport;
  /** Whether this account's vouches also decide who may sign in to the installation. */
  affectsSignIn: boolean;
}
