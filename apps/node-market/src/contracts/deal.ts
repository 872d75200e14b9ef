import {
  Accepts,
  bidKey,
  Events,
  Invalid,
  RbacGrants,
  rbacKey,
  receiptKey,
  Receipts,
  Rfps,
  sameRef,
  strongRef,
  SubmitAccept,
  SubmitEvent,
  eventKeys,
  VmDeletes,
  Vms,
  VmTerminations,
  workloadAudience,
  XrpcError,
  authorOf,
  type MarketReader,
  type Participant,
  type Ref,
  type Stored,
  type ValueOf,
} from '@ebbtide/market';
import type { ComputeContractSpec, Winner } from '@ebbtide/sdk';

const TRANSFER_ALLOWANCE = '500G';

export type AcceptAnswer = { receipt: Stored<ValueOf<typeof Receipts>> } | { refused: string } | 'pending';

/**
 * The requester's moves in one contract. Every record has a key that follows from the claim, and is
 * written only if it is absent, so each move is safe to repeat after a crash.
 */
export class Deal {
  constructor(
    private readonly reader: MarketReader,
    private readonly self: Participant,
    private readonly spec: ComputeContractSpec,
    /** Where bidders push to us, if anywhere. */
    private readonly pushUrl: string | undefined,
  ) {}

  async request(userData: string): Promise<{ vm: Ref; rfp: Ref }> {
    const { claim, role, size } = this.spec;
    const vm = await this.self.create(Vms, `vm-${claim.uid}`, {
      role,
      ...size,
      network: TRANSFER_ALLOWANCE,
      user_data: userData,
    });
    const rfp = await this.self.create(
      Rfps,
      `rfp-${claim.uid}`,
      { domain: 'compute', payload: strongRef(vm), submitBid: this.pushUrl },
      'signed',
    );
    return { vm, rfp };
  }

  /** Writes the accept, and the grant by which the bidder may issue the guest its token. */
  async accept(rfp: Ref, winner: Winner): Promise<Stored<ValueOf<typeof Accepts>>> {
    const { role, account } = this.spec;
    const key = acceptKey(rfp, winner);
    const definition = {
      iss: winner.issuer,
      aud: workloadAudience(account),
      sub: winner.subject,
      policies: [],
    };
    await this.self.create(RbacGrants, this.grantKey(rfp, winner), {
      roles: { [role]: { role_name: role, definition } },
      policies: {},
    });
    return this.self.create(
      Accepts,
      key,
      { rfp: strongRef(rfp), bid: strongRef(winner.bid), submitEvent: this.pushUrl },
      'signed',
    );
  }

  findAccept(rfp: Ref, winner: Winner): Promise<Ref | undefined> {
    return this.reader.find(this.self.did, Accepts, acceptKey(rfp, winner));
  }

  /** Asks for the receipt. Some bidders boot a guest for every call, so an accept that may have been sent is looked up first. */
  async obtainReceipt(accept: Ref, { bidder, endpoint }: Winner, maybeSent: boolean): Promise<AcceptAnswer> {
    const known = maybeSent ? await this.findReceipt(accept, bidder) : undefined;
    if (known) return { receipt: known };
    const reply = await this.self
      .call(bidder, endpoint, SubmitAccept, { acceptUri: accept.uri, acceptCid: accept.cid })
      .catch((error: unknown) => {
        // An answer that we can't read is no refusal: the guest may be booting.
        if (error instanceof XrpcError && error.final && !(error instanceof Invalid))
          return { refused: error.message };
        throw error;
      });
    if ('refused' in reply) return reply;
    const { uri, cid } = reply;
    return uri && cid && authorOf({ uri }) === bidder
      ? { receipt: await this.reader.follow({ uri, cid }, Receipts) }
      : 'pending';
  }

  /** Why the bidder says that the guest ended, if it does. */
  async termination(receipt: Ref): Promise<string | undefined> {
    const bidder = authorOf(receipt);
    const event = await this.reader.find(bidder, Events, eventKeys('terminated', receipt.uri).event);
    if (!event) return undefined;
    const { value } = await this.reader.verified(event);
    if (!sameRef(value.receipt, receipt) || authorOf(value.payload) !== bidder)
      throw new Invalid(`${event.uri} is about another contract`);
    return (await this.reader.followSigned(value.payload, VmTerminations)).value.reason.slice(0, 64);
  }

  /** Resolves once the bidder has confirmed, by its answer or by reporting the guest's end. */
  async release(receipt: Ref, { bidder, endpoint }: Winner): Promise<void> {
    const { uid } = this.spec.claim;
    const payload = await this.self.create(VmDeletes, `release-${uid}`, { reason: 'released' }, 'signed');
    const { uri, cid, value } = await this.self.create(
      Events,
      `release-${uid}`,
      { receipt: strongRef(receipt), payload: strongRef(payload) },
      'signed',
    );
    // To the offering's endpoint: in the Go dialect, a receipt's `submitEvent` names the requester.
    await this.self
      .call(bidder, endpoint, SubmitEvent, { uri, cid, record: value })
      .catch(async (error: unknown) => {
        if ((await this.termination(receipt)) === undefined) throw error;
      });
  }

  withdrawGrant(rfp: Ref, winner: Winner): Promise<void> {
    return this.self.delete(RbacGrants, this.grantKey(rfp, winner));
  }

  /** After a refusal, so that the bidder can't act on it later. */
  async withdrawAccept(rfp: Ref, winner: Winner): Promise<void> {
    await this.withdrawGrant(rfp, winner);
    await this.self.delete(Accepts, acceptKey(rfp, winner));
  }

  /** By its computed key, or else among the bidder's newest receipts, whose keys are times in the Deno dialect. */
  private async findReceipt(
    accept: Ref,
    bidder: string,
  ): Promise<Stored<ValueOf<typeof Receipts>> | undefined> {
    const byKey = await this.reader.find(bidder, Receipts, receiptKey(accept));
    return (
      byKey ?? (await this.reader.list(bidder, Receipts)).find(({ value }) => sameRef(value.accept, accept))
    );
  }

  private grantKey(rfp: Ref, winner: Winner): string {
    return rbacKey(`at://${this.self.did}/${Accepts.nsid}/${acceptKey(rfp, winner)}`);
  }
}

function acceptKey(rfp: Ref, { bidder }: Winner): string {
  return `accept-${bidKey(bidder, rfp)}`;
}
