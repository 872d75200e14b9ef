import type { JsonAnswer } from '@ebbtide/guarded-http';
import {
  authorOf,
  bidKey,
  eventKeys,
  NSID,
  parseSize,
  plainRef,
  receiptBinding,
  receiptKey,
  sign,
  workloadAudience,
  type Ref,
  type Stored,
} from '@ebbtide/market';
import { checkRelease } from '../checks/invariants';
import { Secp256k1Keypair } from '../edges/signatures';
import { world } from '../world';
import { Guest } from './guest';
import { ok, refusal } from './market';

export const LIES = [
  'forged bid',
  'priced bid',
  'no bid',
  'refused accept',
  'late receipt',
  'false receipt',
  'short life',
  'no guest',
  'small guest',
  'broken guest',
  'foreign guest',
  'twin guests',
  'ignored release',
] as const;

export type Dialect = 'go' | 'deno' | 'records';

/** A provider. In the Deno dialect it boots a guest for every accept that it is sent. */
export class Bidder {
  readonly did: string;
  readonly host: string;
  private readonly taken = new Set<string>();
  private receipts = 0;

  constructor(
    readonly name: string,
    private readonly dialect: Dialect,
    private readonly honest: boolean,
  ) {
    this.did = `did:plc:${name.padEnd(24, '2')}`;
    this.host = `${name}.test`;
    const address = `https://${this.host}`;
    const where = {
      go: { endpoints: [{ kind: 'https', address }] },
      deno: { endpointUrl: address },
      records: { endpoints: [{ kind: 'iroh', address: 'ticket' }] },
    }[dialect];
    this.put(NSID.offering, 'self', { appliesTo: [NSID.vm], ...where });
  }

  serve(procedure: string, body: any): Promise<JsonAnswer> | JsonAnswer {
    if (this.dialect === 'records') throw new Error(`${this.name} takes no calls, and got ${procedure}.`);
    if (procedure === 'submitEvent') return this.release(body.record.receipt.uri);
    const record = world.market.get(body.rfpUri ?? body.acceptUri);
    if (!record) return refusal(400, 'RecordNotFound');
    return procedure === 'submitRfp' ? this.bid(record) : this.accept(record);
  }

  async reportEnd(receiptUri: string): Promise<void> {
    const receipt = world.market.get(receiptUri);
    const keys = eventKeys('terminated', receiptUri);
    if (!receipt || world.market.get(`at://${this.did}/${NSID.event}/${keys.event}`)) return;
    const payload = await this.putSigned(NSID.vmTerminated, keys.payload, { reason: 'it died' });
    await this.putSigned(NSID.event, keys.event, { receipt: plainRef(receipt), payload });
  }

  protected async bid(rfp: Ref): Promise<JsonAnswer> {
    if (this.lies('no bid')) return ok({ ok: true });
    const key = bidKey(this.did, rfp);
    if (!world.market.get(`at://${this.did}/${NSID.bid}/${key}`)) {
      const payload = this.lies('priced bid')
        ? this.put(NSID.pricedTerms, key, { cost: 1, currency: 'USD', frequency: 'hourly' })
        : this.put(NSID.freeTerms, key, {});
      const config = this.put(NSID.config, key, { issuer_uri: `https://${this.host}`, subject: '{role}' });
      const signer = this.lies('forged bid') ? 'stranger' : this.name;
      await this.putSigned(NSID.bid, key, { rfp: plainRef(rfp), payload, config }, signer);
    }
    return ok({ ok: true });
  }

  private async accept(accept: Stored<any>): Promise<JsonAnswer> {
    const { market } = world;
    const key = this.dialect === 'go' ? receiptKey(accept) : `receipt-${++this.receipts}`;
    const uri = `at://${this.did}/${NSID.receipt}/${key}`;
    if (this.taken.has(key)) return ok({ uri, cid: market.get(uri)?.cid });
    if (this.lies('refused accept')) return refusal(403, 'Forbidden');
    this.taken.add(key);
    this.boot(accept, uri);
    return ok((await this.writeReceipt(accept, key)) ?? { ok: true });
  }

  /** Resolves to undefined if it will write it later. */
  protected async writeReceipt(accept: Stored<any>, key: string): Promise<Ref | undefined> {
    const { loop, random } = world;
    const { rfp, bid } = accept.value;
    const expiresAt = new Date(Date.now() + random.pick([60_000, 660_000])).toISOString();
    const fields = { rfp, bid, accept: plainRef(accept), ...(this.lies('short life') && { expiresAt }) };
    const cid = this.lies('false receipt') ? 'false' : receiptBinding(fields, accept.value, authorOf(accept));
    const write = (): Promise<Ref> => this.putSigned(NSID.receipt, key, { ...fields, cid });
    if (!this.lies('late receipt')) return write();
    loop.after(random.between(1_000, 400_000), () => void write());
    return undefined;
  }

  protected boot(accept: Stored<any>, receipt: string): void {
    if (this.lies('no guest')) return;
    const { market } = world;
    const { role, cpus, mem } = market.get(market.get(accept.value.rfp.uri)!.value.payload.uri)!.value;
    const boot = {
      claimUid: role.replace('node-', ''),
      bidder: this.name,
      accept: accept.uri,
      receipt,
      token: JSON.stringify({
        iss: `https://${this.host}`,
        aud: workloadAudience(authorOf(accept)),
        sub: role,
      }),
      architecture: this.lies('foreign guest') ? 'riscv64' : undefined,
      hardware: { cpu: this.lies('small guest') ? 1_000 : cpus * 1_000, memory: parseSize(mem)! * 2 ** 20 },
    };
    new Guest(boot).sound = !this.lies('broken guest');
    if (this.lies('twin guests')) new Guest(boot);
  }

  protected release(receipt: string): JsonAnswer {
    if (this.lies('ignored release')) return refusal(500, 'InternalServerError');
    for (const guest of world.guests.filter(({ boot }) => boot.receipt === receipt)) {
      checkRelease(guest);
      guest.end();
    }
    return ok({ ok: true });
  }

  protected lies(lie: (typeof LIES)[number]): boolean {
    return !this.honest && world.faults.strikes(lie, this.name);
  }

  private put(nsid: string, key: string, value: object): Ref {
    return world.market.put(this.did, nsid, key, value);
  }

  private async putSigned(nsid: string, key: string, value: any, signer = this.name): Promise<Ref> {
    return this.put(nsid, key, await sign(value, this.did, new Secp256k1Keypair(signer) as never));
  }
}
