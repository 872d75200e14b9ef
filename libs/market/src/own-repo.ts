import type { Clock } from '@ebbtide/clock';
import pLimit from 'p-limit';
import * as z from 'zod';
import { bodyOf, parseAs, rateLimited } from './errors';
import { plainRef, refSchema, type RecordValue, type Ref } from './records';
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
    private readonly clock: Clock,
  ) {}

  /** With `onlyIfAbsent`, an existing record is kept and the error is `InvalidSwap`. */
  async put(collection: string, rkey: string, record: RecordValue, onlyIfAbsent: boolean): Promise<Ref> {
    const body = { repo: this.did, collection, rkey, record, ...(onlyIfAbsent && { swapRecord: null }) };
    return plainRef(await this.call(refSchema, 'com.atproto.repo.putRecord', {}, body));
  }

  /** Succeeds if the record is already gone. */
  async delete(collection: string, rkey: string): Promise<void> {
    await this.call(z.unknown(), 'com.atproto.repo.deleteRecord', {}, { repo: this.did, collection, rkey });
  }

  /** A token for one call of one procedure. */
  async serviceToken(aud: string, lxm: string): Promise<string> {
    return (await this.call(tokenAnswer, 'com.atproto.server.getServiceAuth', { aud, lxm })).token;
  }

  private call<T>(
    schema: z.ZodType<T>,
    nsid: string,
    query: Record<string, string>,
    body?: object,
  ): Promise<T> {
    return this.limit(async () => {
      if (this.clock.now() < this.notBefore) throw rateLimited(`The PDS of ${this.did}`, this.notBefore);
      const answer = await this.session.call(nsid, query, body);
      this.notBefore = Math.max(this.notBefore, answer.retryAt ?? 0);
      return parseAs(schema, bodyOf(answer, `${nsid} as ${this.did}`), "The PDS's answer");
    });
  }
}
