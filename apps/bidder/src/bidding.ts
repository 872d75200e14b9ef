import {
  authorOf,
  bidKey,
  Bids,
  Configs,
  FreeTerms,
  Invalid,
  Rfps,
  strongRef,
  SUBJECT_TEMPLATE,
  SubmitBid,
  Vms,
  XrpcError,
  type MarketReader,
  type OutputOf,
  type Participant,
  type Ref,
  type SubmitRfp,
} from '@ebbtide/market';
import type { Logger } from 'pino';
import type { Config } from './config';
import { GUEST_PATHS } from './guests';
import { TOKEN_ROUTE } from './issuer';
import { readOrder } from './order';
import type { ContractStore } from './store';

const RFP_OPEN_MS = 600_000;

/** Answers RFPs. A bid reserves nothing. */
export class Bidding {
  constructor(
    private readonly config: Config,
    private readonly reader: MarketReader,
    private readonly self: Participant,
    private readonly store: ContractStore,
    private readonly log: Logger,
  ) {}

  async answer(rfpRef: Ref): Promise<OutputOf<typeof SubmitRfp>> {
    const rfp = await this.reader.followSigned(rfpRef, Rfps);
    const { payload, submitBid, createdAt = '' } = rfp.value;
    if (Date.now() - Date.parse(createdAt) > RFP_OPEN_MS)
      throw new XrpcError(409, 'RFPClosed', 'The RFP is over ten minutes old.');
    if (authorOf(payload) !== authorOf(rfp))
      throw new Invalid("The RFP's payload must be in its author's repository.");
    const order = readOrder((await this.reader.follow(payload, Vms)).value, this.config.largestGuest);
    if ('unservable' in order)
      return { ok: true, declined: { kind: 'unservable', reason: order.unservable } };
    if (!this.store.freeAddress(this.config.sandbox))
      return { ok: true, declined: { kind: 'capacity', reason: 'it is full' } };

    const key = bidKey(this.self.did, rfp);
    const [config, terms] = await Promise.all([
      this.self.create(Configs, `${key}-config`, {
        issuer_uri: this.config.url,
        subject: SUBJECT_TEMPLATE,
        to_issue: 'exchange-custom-droplet-oidc-poc',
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
    const { uri, cid, value } = await this.self.create(
      Bids,
      key,
      { ...fields, submitAccept: this.config.url },
      'signed',
    );
    if (submitBid) {
      // The push only hurries things: the reply names the bid, and its key can be computed.
      this.self
        .call(authorOf(rfp), { url: submitBid, dialect: 'go' }, SubmitBid, { uri, cid, record: value })
        .catch((error: Error) =>
          this.log.warn({ bid: uri, error: error.message }, 'A bid could not be pushed'),
        );
    }
    return { ok: true, bidUri: uri, bidCid: cid };
  }
}
