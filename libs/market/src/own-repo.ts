import pLimit from 'p-limit';
import * as z from 'zod';
import { bodyOf, parseAs, XrpcError } from './errors';
import { refSchema, type RecordValue, type Ref } from './records';
import type { Session } from './session';

const tokenAnswer = z.object({ token: z.string() });

/** Writes to one account's repository. */
export class OwnRepo {
  private notBefore = 0;
  /**
   * A PDS serializes the writes to a repository, so more concurrent calls would only queue there until they timed out.
   */
  private readonly limit = pLimit(4);

  constructor(
    readonly did: string,
    private readonly session: Session,
  ) {}

  /** With `onlyIfAbsent`, an existing record is kept and the error is `InvalidSwap`. */
  async put(collection: string, rkey: string, record: RecordValue, onlyIfAbsent: boolean): Promise<Ref> {
    const body = { repo: this.did, collection, rkey, record, ...(onlyIfAbsent && { swapRecord: null }) };
    const { uri, cid } = parseAs(
      refSchema,
      await this.call('com.atproto.repo.putRecord', {}, body),
      "The PDS's answer",
    );
    return { uri, cid };
  }

  /** A record that is already gone is fine. */
  async delete(collection: string, rkey: string): Promise<void> {
    await this.call('com.atproto.repo.deleteRecord', {}, { repo: this.did, collection, rkey });
  }

  /** A token for one call of one procedure. */
  async serviceToken(aud: string, lxm: string): Promise<string> {
    return parseAs(
      tokenAnswer,
      await this.call('com.atproto.server.getServiceAuth', { aud, lxm }),
      "The PDS's answer",
    ).token;
  }

  private call(nsid: string, query: Record<string, string>, body?: object): Promise<unknown> {
    return this.limit(() => this.request(nsid, query, body));
  }

  private async request(nsid: string, query: Record<string, string>, body?: object): Promise<unknown> {
    if (Date.now() < this.notBefore) {
      throw new XrpcError(
        429,
        'RateLimitExceeded',
        `The PDS of ${this.did} asked us to wait until ${new Date(this.notBefore).toISOString()}.`,
      );
    }
    const answer = await this.session.call(nsid, query, body);
    this.notBefore = Math.max(this.notBefore, answer.retryAt ?? 0);
    return bodyOf(answer, `${nsid} as ${this.did}`);
  }
}
