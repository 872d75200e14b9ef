import { isDeepStrictEqual } from 'node:util';
import { allOf } from '@ebbtide/concurrency';
import {
  Accepts,
  authorOf,
  bidKey,
  endpointOf,
  Events,
  findOffering,
  ifInvalid,
  Invalid,
  plainRef,
  RbacGrants,
  rbacKey,
  receiptKey,
  Receipts,
  Rfps,
  sameRef,
  strongRef,
  SubmitAccept,
  SubmitEvent,
  VmDeletes,
  Vms,
  workloadAudience,
  XrpcError,
  type Endpoint,
  type Participant,
  type Ref,
  type Stored,
  type ValueOf,
} from '@ebbtide/market';
import type { ComputeContractSpec, PassedOver, Winner } from '@ebbtide/sdk';
import { findGuestReport, type Peer } from './bidder-events';
import { releaseThroughRecords } from './record-release';

const TRANSFER_ALLOWANCE = '500G';
/**
 * More than our own repeated calls could produce. The limit exists because each release writes to the owner's
 * repository.
 */
const MAX_EXTRA_RECEIPTS = 25;

export type Accept = Stored<ValueOf<typeof Accepts>>;
export type Receipt = Stored<ValueOf<typeof Receipts>>;
export type AcceptAnswer = { receipt: Receipt } | { refused: string } | 'pending';

/**
 * Writes the requester's records for one contract, and calls its bidder. Each record key is derived from the NodeClaim,
 * and a record is written only if it is absent, so every operation is safe to repeat after a crash.
 */
export class ContractClient {
  constructor(
    private readonly self: Participant,
    private readonly spec: ComputeContractSpec,
    /** The URL to which bidders may push bids and events, if there is one. */
    private readonly pushUrl: string | undefined,
  ) {}

  async request(userData: string): Promise<{ vm: Ref; rfp: Ref }> {
    const { claim, role, size } = this.spec;
    const vm = await this.self.create(Vms, `vm-${claim.uid}`, {
      role,
      ...size,
      network: TRANSFER_ALLOWANCE,
      user_data: userData,
      singleUseToken: true,
    });
    const rfp = await this.self.create(
      Rfps,
      `rfp-${claim.uid}`,
      { domain: 'compute', payload: strongRef(vm), submitBid: this.pushUrl },
      'signed',
    );
    return { vm: plainRef(vm), rfp: plainRef(rfp) };
  }

  async findRequest(): Promise<{ vm: Ref; rfp: Ref }> {
    const rfp = await this.self.reader.find(this.self.did, Rfps, `rfp-${this.spec.claim.uid}`);
    if (!rfp) throw new Error("The contract's RFP is no longer in its owner's repository.");
    return { vm: plainRef(rfp.value.payload), rfp: plainRef(rfp) };
  }

  /** Writes the grant by which the bidder may issue the guest its token, and then the accept, which may boot it. */
  async accept(rfp: Ref, winner: Winner): Promise<Accept> {
    await this.self.create(RbacGrants, this.grantKey(rfp, winner), this.grant(winner));
    return this.self.create(
      Accepts,
      acceptKey(rfp, winner),
      { rfp: strongRef(rfp), bid: strongRef(winner.bid), submitEvent: this.pushUrl },
      'signed',
    );
  }

  findAccept(rfp: Ref, winner: Winner): Promise<Accept | undefined> {
    return this.self.reader.find(this.self.did, Accepts, acceptKey(rfp, winner));
  }

  /** Repeat this with care, because some bidders boot a new guest for every call. */
  async submitAccept(accept: Ref, bidder: string, endpoint: Endpoint): Promise<AcceptAnswer> {
    const reply = await this.self
      .call(bidder, endpoint, SubmitAccept, { acceptUri: accept.uri, acceptCid: accept.cid })
      .catch((error: unknown) => {
        // An unreadable answer does not count as a refusal, because the guest may be booting.
        if (error instanceof XrpcError && error.final && !(error instanceof Invalid))
          return { refused: error.message };
        throw error;
      });
    if ('refused' in reply) return reply;
    const { uri, cid } = reply;
    return uri && cid && authorOf({ uri }) === bidder
      ? { receipt: await this.self.reader.follow({ uri, cid }, Receipts) }
      : 'pending';
  }

  /**
   * Looks under the computed record key, and then among the bidder's newest receipts, because bidders that use the
   * protocol's Deno dialect key them by time.
   */
  async findReceipt(accept: Ref, peer: Peer): Promise<Receipt | undefined> {
    return (
      (await this.self.reader.find(peer.bidder, Receipts, receiptKey(accept)).catch(ifInvalid)) ??
      (await this.listReceipts(accept, peer))[0]
    );
  }

  /** The receipts for an accept other than the one in use. Each may stand for an unwanted guest. */
  async extraReceipts({ accept, ...peer }: Peer & { accept: Ref }, held: Ref | undefined): Promise<Ref[]> {
    const byKey = await this.self.reader.find(peer.bidder, Receipts, receiptKey(accept)).catch(ifInvalid);
    const listed = (await this.listReceipts(accept, peer)).filter(({ uri }) => uri !== byKey?.uri);
    return [...(byKey ? [byKey] : []), ...listed]
      .filter(({ uri }) => uri !== held?.uri)
      .slice(0, MAX_EXTRA_RECEIPTS);
  }

  /**
   * Releases a guest. Resolves to whether the bidder has confirmed, in its answer or by reporting that the guest ended.
   * Repeat it until then.
   */
  async release(receipt: Ref, peer: Peer): Promise<boolean> {
    const { bidder, endpoint } = peer;
    if (!endpoint) return releaseThroughRecords(this.self, receipt, bidder);
    const key = `release-${this.spec.claim.uid}`;
    const payload = await this.self.create(VmDeletes, key, { reason: 'released' }, 'signed');
    const { uri, cid, value } = await this.self.create(
      Events,
      `release-${receiptKey(receipt)}`,
      { receipt: strongRef(receipt), payload: strongRef(payload) },
      'signed',
    );
    // Call the offering's endpoint, because in the protocol's Go dialect a receipt's `submitEvent` is the requester's
    // URL.
    const submit = (to: Endpoint): Promise<unknown> =>
      this.self.call(bidder, to, SubmitEvent, { uri, cid, record: value });
    await submit(endpoint).catch(async (error: unknown) => {
      if ((await findGuestReport(this.self.reader, 'terminated', receipt, peer))?.ended !== undefined) return;
      // The bidder may have moved since it bid.
      const offering = await findOffering(this.self.reader, bidder);
      const current = offering && endpointOf(offering);
      if (!current || isDeepStrictEqual(current, endpoint)) throw error;
      await submit(current);
    });
    return true;
  }

  /** Releases the guests that were started for an unconfirmed accept, and resolves to whether all have ended. */
  async releaseExtras(unconfirmed: Peer & { accept: Ref }, held: Ref | undefined): Promise<boolean> {
    const extras = await this.extraReceipts(unconfirmed, held);
    return (await allOf(extras.map((extra) => this.release(extra, unconfirmed)))).every(Boolean);
  }

  /** Restores the guest's token grant if it was changed or deleted, or deletes it if it is not wanted. */
  async reconcileGrant(rfp: Ref, winner: Winner, wanted: boolean): Promise<void> {
    const [key, grant] = [this.grantKey(rfp, winner), this.grant(winner)];
    const existing = await this.self.reader.find(this.self.did, RbacGrants, key).catch(ifInvalid);
    if (!wanted) return existing && this.withdrawGrant(rfp, winner);
    if (!isDeepStrictEqual(existing?.value.roles, grant.roles))
      await this.self.overwrite(RbacGrants, key, grant);
  }

  withdrawGrant(rfp: Ref, winner: Pick<Winner, 'bidder'>): Promise<void> {
    return this.self.delete(RbacGrants, this.grantKey(rfp, winner));
  }

  /** Deletes the accept and the grant of each bidder that refused, so that it can't use them later. */
  async withdrawRefused(rfp: Ref, passedOver: readonly PassedOver[]): Promise<void> {
    for (const refuser of passedOver.filter(({ kind }) => kind === 'refused')) {
      await this.withdrawGrant(rfp, refuser);
      await this.self.delete(Accepts, acceptKey(rfp, refuser));
    }
  }

  /** A bidder with no endpoint always uses the computed key, so its receipts are not listed. */
  private async listReceipts(accept: Ref, { bidder, endpoint }: Peer): Promise<Receipt[]> {
    if (!endpoint) return [];
    return (await this.self.reader.list(bidder, Receipts)).filter(({ value }) =>
      sameRef(value.accept, accept),
    );
  }

  private grant({ issuer, subject }: Winner): ValueOf<typeof RbacGrants> {
    const { role, account } = this.spec;
    const definition = { iss: issuer, aud: workloadAudience(account), sub: subject, policies: [] };
    return { roles: { [role]: { role_name: role, definition } }, policies: {} };
  }

  private grantKey(rfp: Ref, winner: Pick<Winner, 'bidder'>): string {
    return rbacKey(`at://${this.self.did}/${Accepts.nsid}/${acceptKey(rfp, winner)}`);
  }
}

function acceptKey(rfp: Ref, { bidder }: Pick<Winner, 'bidder'>): string {
  return `accept-${bidKey(bidder, rfp)}`;
}
