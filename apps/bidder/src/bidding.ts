import type { Clock } from '@ebbtide/clock';
import {
  authorOf,
  bidKey,
  Bids,
  Configs,
  defaultActx,
  FreeTerms,
  Invalid,
  Rfps,
  strongRef,
  SUBJECT_TEMPLATE,
  SubmitBid,
  Vms,
  XrpcError,
  type Endpoint,
  type OutputOf,
  type Participant,
  type RecordValue,
  type Ref,
  type SubmitRfp,
} from '@ebbtide/market';
import type { Config } from './config';
import { GUEST_PATHS, type Guests } from './guests';
import { issuerOf, TOKEN_ROUTE } from './issuer';
import type { Pushes } from './pushes';

export const RFP_OPEN_MS = 600_000;

/** Answers requests for proposals (RFPs) with bids. A bid does not reserve capacity. */
export class Bidding {
  constructor(
    private readonly config: Config,
    private readonly self: Participant,
    private readonly guests: Guests,
    private readonly pushes: Pushes | undefined,
    private readonly clock: Clock,
  ) {}

  async answer(rfpRef: Ref, dialect: Endpoint['dialect']): Promise<OutputOf<typeof SubmitRfp>> {
    const rfp = await this.self.reader.followSigned(rfpRef, Rfps, dialect);
    const { payload, submitBid, createdAt } = rfp.value;
    const age = createdAt === undefined ? 0 : this.clock.now() - Date.parse(createdAt);
    if (Number.isNaN(age)) throw new Invalid("The RFP's createdAt is not a time.");
    if (age > RFP_OPEN_MS) throw new XrpcError(409, 'RFPClosed', 'The RFP is over ten minutes old.');
    if (authorOf(payload) !== authorOf(rfp))
      throw new Invalid("The RFP's payload must be in its author's repository.");
    if (hasPolicies(rfp.value))
      return {
        ok: true,
        declined: { kind: 'unservable', reason: "the RFP has policies, which this bidder can't evaluate" },
      };
    const order = this.guests.orderOf((await this.self.reader.follow(payload, Vms)).value);
    if ('unservable' in order)
      return { ok: true, declined: { kind: 'unservable', reason: order.unservable } };
    const allocation = this.guests.allocate(order);
    if ('full' in allocation) return { ok: true, declined: { kind: 'capacity', reason: allocation.full } };

    const key = bidKey(this.self.did, rfp);
    const [config, terms] = await Promise.all([
      this.self.create(Configs, `${key}-config`, {
        issuer_uri: issuerOf(this.config),
        actx: defaultActx(this.self.did),
        subject: SUBJECT_TEMPLATE,
        to_issue: this.guests.tokenMethod,
        accept_path: GUEST_PATHS.accept,
        token_path: GUEST_PATHS.login,
        url_path: GUEST_PATHS.issuerUrl,
        url_route: TOKEN_ROUTE,
      }),
      this.self.create(FreeTerms, `${key}-payload`, { reason: 'free', cost: 0 }, 'signed'),
    ]);
    const fields = {
      rfp: strongRef(rfp),
      payload: strongRef(terms),
      config: strongRef(config),
      bidConfig: strongRef(config),
    };
    const bid = await this.self.create(Bids, key, { ...fields, submitAccept: this.config.url }, 'signed');
    this.pushes?.send(SubmitBid, bid, { did: authorOf(rfp), url: submitBid, dialect });
    return { ok: true, bidUri: bid.uri, bidCid: bid.cid };
  }
}

/** A policy limits who may fulfil an RFP. The protocol's Go dialect lists them, and its Deno dialect has one. */
function hasPolicies({ policies, policy }: RecordValue): boolean {
  return [policies, policy].flat().some((each) => each !== undefined && each !== null);
}
