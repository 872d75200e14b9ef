import pLimit from 'p-limit';
import * as z from 'zod';
import { bodyOf, parseAs, XrpcError } from './errors';
import { xrpcUrl, type MarketReader } from './reader';
import { refSchema, type RecordValue, type Ref } from './records';

const sessionAnswer = z.object({ did: z.string(), accessJwt: z.string() });
const tokenAnswer = z.object({ token: z.string() });

/** Writes to one account's repository, signed in with an app password. */
export class OwnRepo {
  private session: Promise<string> | undefined;
  private notBefore = 0;
  /** A PDS writes to one repository in turn, so more calls would only wait there, until they timed out. */
  private readonly limit = pLimit(4);

  constructor(
    private readonly reader: MarketReader,
    readonly did: string,
    private readonly password: string,
  ) {}

  /** Resolves if the PDS takes the password. */
  async signIn(): Promise<void> {
    await this.accessToken();
  }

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

  private async call(
    nsid: string,
    query: Record<string, string>,
    body?: object,
    mayRenew = true,
  ): Promise<unknown> {
    const session = this.accessToken();
    try {
      return await session.then((token) => this.limit(() => this.request(nsid, query, body, token)));
    } catch (error) {
      const lapsed = error instanceof XrpcError && ['ExpiredToken', 'InvalidToken'].includes(error.error);
      if (!lapsed || !mayRenew) throw error;
      if (this.session === session) this.session = undefined;
      return this.call(nsid, query, body, false);
    }
  }

  private accessToken(): Promise<string> {
    this.session ??= this.request(
      'com.atproto.server.createSession',
      {},
      { identifier: this.did, password: this.password },
    )
      .then((answer) => parseAs(sessionAnswer, answer, "The PDS's session").accessJwt)
      .catch((error: unknown) => {
        this.session = undefined;
        throw error;
      });
    return this.session;
  }

  private async request(
    nsid: string,
    query: Record<string, string>,
    body?: object,
    token?: string,
  ): Promise<unknown> {
    const { pds } = await this.reader.identities.resolve(this.did);
    if (Date.now() < this.notBefore) {
      throw new XrpcError(
        429,
        'RateLimitExceeded',
        `The PDS of ${this.did} asked us to wait until ${new Date(this.notBefore).toISOString()}.`,
      );
    }
    const answer = await this.reader.http.json(xrpcUrl(pds, nsid, query), { token, body });
    this.notBefore = Math.max(this.notBefore, answer.retryAt ?? 0);
    return bodyOf(answer, `${nsid} as ${this.did}`);
  }
}
