import type { JsonAnswer } from '@ebbtide/guarded-http';
import { decodeJwt } from 'jose';
import * as z from 'zod';
import { bodyOf, parseAs } from './errors';
import { xrpcUrl, type MarketReader } from './reader';

const sessionAnswer = z.object({ did: z.string(), accessJwt: z.string() });

/** An authenticated session with an account's own PDS. */
export interface Session {
  /** With a body, it is a POST. Rejects with `SignInRefused` if the PDS no longer takes the credential. */
  call(nsid: string, query: Record<string, string>, body?: object): Promise<JsonAnswer>;
}

export class SignInRefused extends Error {
  override readonly name = 'SignInRefused';
}

export class PasswordSession implements Session {
  private signedIn: Promise<JsonAnswer> | undefined;

  constructor(
    private readonly reader: MarketReader,
    private readonly did: string,
    private readonly password: string,
  ) {}

  /** Resolves to the kind of password, if the PDS accepts it. */
  async signIn(): Promise<'app-password' | 'main-password'> {
    const { scope } = decodeJwt(this.tokenIn(await this.createSession()));
    return scope === 'com.atproto.access' ? 'main-password' : 'app-password';
  }

  async call(
    nsid: string,
    query: Record<string, string>,
    body?: object,
    mayRenew = true,
  ): Promise<JsonAnswer> {
    const signedIn = this.createSession();
    const session = await signedIn;
    if (session.retryAt) return session;
    const answer = await this.request(nsid, query, body, this.tokenIn(session));
    const { error = '' } = (answer.body ?? {}) as { error?: string };
    if (!mayRenew || !['ExpiredToken', 'InvalidToken'].includes(error)) return answer;
    if (this.signedIn === signedIn) this.signedIn = undefined;
    return this.call(nsid, query, body, false);
  }

  private tokenIn(session: JsonAnswer): string {
    if (session.status === 401) throw new SignInRefused('its PDS refused the app password');
    return parseAs(sessionAnswer, bodyOf(session, `Signing in as ${this.did}`), "The PDS's session")
      .accessJwt;
  }

  private createSession(): Promise<JsonAnswer> {
    const body = { identifier: this.did, password: this.password };
    this.signedIn ??= this.request('com.atproto.server.createSession', {}, body).then(
      (answer) => {
        if (!sessionAnswer.safeParse(answer.body).success) this.signedIn = undefined;
        return answer;
      },
      (error: unknown) => {
        this.signedIn = undefined;
        throw error;
      },
    );
    return this.signedIn;
  }

  private async request(
    nsid: string,
    query: Record<string, string>,
    body?: object,
    token?: string,
  ): Promise<JsonAnswer> {
    const { pds } = await this.reader.identities.resolve(this.did);
    return this.reader.http.json(xrpcUrl(pds, nsid, query), { token, body });
  }
}
