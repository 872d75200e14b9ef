import { authorOf, NSID, parseAtUri, receiptKey, type Stored } from '@ebbtide/market';
import { world } from '../world';
import { Bidder } from './bidder';

/**
 * A provider that takes no calls. It acts only on what its stream announces, one record at a time. It can be killed
 * after each step, and then resumes from its stored contracts and its cursor.
 */
export class RecordBidder extends Bidder {
  private working: Promise<unknown> = Promise.resolve();
  /** The accepts that it has acted on. */
  private readonly seen = new Set<string>();

  constructor(name: string, honest: boolean) {
    super(name, 'records', honest);
    world.market.stream.follow({
      name,
      collections: [NSID.rfp, NSID.accept, NSID.event],
      receive: (uri) => (this.working = this.working.then(() => this.read(uri))),
    });
  }

  private async read(uri: string): Promise<void> {
    await this.step();
    const record = world.market.get(uri);
    if (!record) return;
    const { nsid } = parseAtUri(uri);
    if (nsid === NSID.rfp) await this.bid(record);
    else if (nsid === NSID.accept) await this.serveAccept(record);
    else if (authorOf(record) !== this.did && authorOf(record.value.receipt) === this.did)
      await this.serveRelease(record.value.receipt.uri);
  }

  /** With no room, it writes nothing. It writes the receipt before or after it boots the guest. */
  private async serveAccept(accept: Stored<any>): Promise<void> {
    const key = receiptKey(accept);
    if (authorOf(accept.value.bid) !== this.did || this.seen.has(key)) return;
    this.seen.add(key);
    if (this.lies('refused accept')) return;
    const steps = [
      () => this.boot(accept, `at://${this.did}/${NSID.receipt}/${key}`),
      () => this.writeReceipt(accept, key),
    ];
    for (const take of world.random.chance(0.5) ? steps : steps.reverse()) {
      await this.step();
      await take();
    }
  }

  private async serveRelease(receipt: string): Promise<void> {
    if (this.release(receipt).status !== 200) return;
    await this.step();
    await this.reportEnd(receipt);
  }

  private step(): Promise<void> {
    const { loop, random, faults } = world;
    return loop.sleep(
      faults.strikes('bidder crash', this.name) ? random.between(100, 120_000) : random.between(1, 20),
    );
  }
}
