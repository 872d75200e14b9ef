import {
  accountSecret,
  loadOAuth,
  type Authorization,
  type OAuthAuthorization,
  type OAuthContext,
  type SignIn,
} from '@ebbtide/authorization';
import type { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import type { JsonAnswer } from '@ebbtide/guarded-http';
import type { Hosting } from '@ebbtide/hosting';
import { PasswordSession, SignInRefused, type Session } from '@ebbtide/market';
import { signInAgain } from './sign-in-secrets';

interface Refreshable extends Session {
  readonly authorization: OAuthAuthorization;
  refresh(): Promise<void>;
  revoke(): Promise<void>;
}

/**
 * An account's open session with its PDS (the atproto server that stores its records). Only the leader uses it, because
 * using a refresh token twice ends the session.
 */
export class AccountSession implements Session {
  readonly id: string;
  private readonly mutex = new KeyedMutex();
  /**
   * The last few encrypted values that this session stored in the Secret. The informer's cache may still show an older
   * one.
   */
  private sealed: string[];
  private lapsed: string;
  /** What the Secret is known to hold. */
  private saved: { authorization?: OAuthAuthorization; lapsed: string };

  private constructor(
    private readonly hosting: Hosting,
    private readonly context: OAuthContext & { clock: Clock },
    private readonly did: string,
    { id, sealed, lapsed = '' }: SignIn,
    private readonly session: Session | undefined,
    private readonly oauth?: Refreshable,
  ) {
    this.id = id;
    this.sealed = [sealed];
    this.lapsed =
      lapsed || (session ? '' : "its stored credentials can't be decrypted with this installation's key");
    this.saved = { authorization: oauth?.authorization, lapsed };
  }

  static async open(
    hosting: Hosting,
    context: OAuthContext & { clock: Clock },
    did: string,
    signIn: SignIn,
  ): Promise<AccountSession> {
    const stored = await context.keys.open<Authorization>(did, signIn.sealed);
    const oauth =
      stored?.method === 'oauth'
        ? new (await loadOAuth()).OAuthSession(context, did, stored, () => held.save().catch(() => undefined))
        : undefined;
    const password =
      stored?.method === 'app-password'
        ? new PasswordSession(context.reader, did, stored.password)
        : undefined;
    const held: AccountSession = new AccountSession(hosting, context, did, signIn, oauth ?? password, oauth);
    return held;
  }

  /** Whether this session wrote or read that value. False if another sign-in or another process stored it. */
  knows(sealed: string): boolean {
    return this.sealed.includes(sealed);
  }

  call(nsid: string, query: Record<string, string>, body?: object): Promise<JsonAnswer> {
    return this.use((session) => session.call(nsid, query, body));
  }

  refresh(): Promise<void> {
    return this.use(async () => this.oauth?.refresh());
  }

  /** Revokes an OAuth session. It does nothing for an app password, which only its owner can revoke. */
  revoke(): Promise<void> {
    return this.mutex.run('', async () => (this.lapsed ? undefined : this.oauth?.revoke()));
  }

  /** Retries storing the tokens, if an earlier attempt failed. */
  flush(): Promise<void> {
    return this.mutex.run('', () => this.save());
  }

  private use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const attempt = async (): Promise<T> => {
      try {
        if (this.lapsed || !this.session) throw new SignInRefused(this.lapsed);
        return await work(this.session);
      } catch (error) {
        if (!(error instanceof SignInRefused)) throw error;
        this.lapsed = error.message;
        throw new Error(signInAgain(this.did, this.lapsed), { cause: error });
      } finally {
        // A failure to store the tokens must not fail the call. The next call or flush stores them.
        await this.save().catch(() => undefined);
      }
    };
    return this.hosting.leadership.act(() => (this.oauth ? this.mutex.run('', attempt) : attempt()));
  }

  private async save(): Promise<void> {
    const [authorization, lapsed] = [this.oauth?.authorization, this.lapsed];
    const isRefreshed = authorization !== undefined && authorization !== this.saved.authorization;
    if (!isRefreshed && lapsed === this.saved.lapsed) return;
    const fresh = isRefreshed && {
      sealed: await this.context.keys.seal(this.did, authorization),
      refreshedAt: this.context.clock.timestamp(),
    };
    if (fresh) this.sealed = [...this.sealed.slice(-4), fresh.sealed];
    const isOurs = ({ id, sealed }: SignIn): boolean => id === this.id && sealed !== '';
    await accountSecret(this.did).patchIf(this.hosting.api, isOurs, { lapsed, ...fresh });
    this.saved = { authorization, lapsed };
  }
}
