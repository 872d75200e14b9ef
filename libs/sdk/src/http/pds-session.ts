const LIMIT_MS = 20_000;

/** A PDS's refusal, with the name that the protocol gives it, such as `AuthFactorTokenRequired`. */
export class PdsRefusal extends Error {
  override readonly name = 'PdsRefusal';

  constructor(
    readonly error: string | undefined,
    message: string,
  ) {
    super(message);
  }
}

export interface PdsSignIn {
  /** The account's DID. */
  identifier: string;
  password: string;
  /** The code that the PDS mails to an account that has two-factor authentication. */
  authFactorToken?: string;
}

/**
 * A session with an account's main password, which can change the account's DID document. Whoever can do that
 * controls the account, so this talks only to the PDS, and never to the gateway.
 */
export class PdsSession {
  private constructor(
    private readonly pds: string,
    private readonly tokens: { accessJwt: string; refreshJwt: string },
  ) {}

  static async open(pds: string, signIn: PdsSignIn): Promise<PdsSession> {
    return new PdsSession(pds, await post(pds, 'server.createSession', undefined, signIn));
  }

  /** Has the PDS mail the code that `setAliases` needs. */
  async requestCode(): Promise<void> {
    await post(this.pds, 'identity.requestPlcOperationSignature', this.tokens.accessJwt);
  }

  /** Replaces `alsoKnownAs` in the DID document. */
  async setAliases(code: string, aliases: string[]): Promise<void> {
    const change = { token: code, alsoKnownAs: [...new Set(aliases)] };
    const signed = await post<object>(this.pds, 'identity.signPlcOperation', this.tokens.accessJwt, change);
    await post(this.pds, 'identity.submitPlcOperation', this.tokens.accessJwt, signed);
  }

  /** Never fails, since the session expires anyway. */
  async close(): Promise<void> {
    await post(this.pds, 'server.deleteSession', this.tokens.refreshJwt).catch(() => undefined);
  }
}

async function post<T>(pds: string, method: string, token?: string, body?: object): Promise<T> {
  const url = new URL(`/xrpc/com.atproto.${method}`, pds);
  const response = await fetch(url, {
    method: 'POST',
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
    body: JSON.stringify(body),
    redirect: 'error',
    // So that a page which is being closed can still end its session.
    keepalive: true,
    signal: AbortSignal.timeout(LIMIT_MS),
  }).catch((cause: unknown) => {
    throw new Error(`Can't reach ${url.origin}.`, { cause });
  });
  const answer = (await response.json().catch(() => ({}))) as { error?: string; message?: string };
  if (response.ok) return answer as T;
  throw new PdsRefusal(answer.error, `${url.origin} refused: ${answer.message ?? response.status}`);
}
