import {
  isExpectedSessionError,
  JoseKey,
  NodeOAuthClient,
  requestLocalLock,
  type NodeOAuthClientOptions,
  type NodeSavedSession,
  type NodeSavedState,
} from '@atproto/oauth-client-node';
import { jsonAnswer, type JsonAnswer } from '@ebbtide/guarded-http';
import { NSID, SignInRefused, type MarketReader, type Person, type Session } from '@ebbtide/market';
import { messageOf } from '@ebbtide/sdk';
import { CLIENT_KEY_ID, type ClientMetadata } from './client-metadata';
import type { AuthorizationKeys } from './keys';
import type { OAuthAuthorization } from './stored';

export interface OAuthContext {
  reader: MarketReader;
  keys: AuthorizationKeys;
  /** Allows a PDS without TLS, for a market that runs entirely on one machine. */
  allowHttp: boolean;
}

/** The state of a sign-in in progress. The client holds it, encrypted, so that any replica can finish the sign-in. */
export interface PendingLogin {
  person: Person;
  redirectUri: string;
  state: string;
  saved: NodeSavedState;
}

type Identities = NonNullable<NodeOAuthClientOptions['identityResolver']>;
type RedirectUri = NonNullable<Parameters<NodeOAuthClient['callback']>[1]>['redirect_uri'];

export async function beginLogin(
  context: OAuthContext,
  metadata: ClientMetadata,
  { person, redirectUri, scope }: Pick<PendingLogin, 'person' | 'redirectUri'> & { scope: string },
): Promise<{ url: string; pending: PendingLogin }> {
  const states = new Map<string, NodeSavedState>();
  const client = await clientOf(context, metadata, person, { stateStore: storeOf(states) });
  const url = await client.authorize(person.did, { scope, redirect_uri: redirectUri as RedirectUri });
  const [state, saved] = [...states][0] ?? [];
  if (!state || !saved) throw new Error('The OAuth client kept no state.');
  return { url: url.href, pending: { person, redirectUri, state, saved } };
}

export async function finishLogin(
  context: OAuthContext,
  metadata: ClientMetadata,
  { person, redirectUri, state, saved }: PendingLogin,
  query: URLSearchParams,
): Promise<OAuthAuthorization> {
  const sessions = new Map<string, NodeSavedSession>();
  const stores = { stateStore: storeOf(new Map([[state, saved]])), sessionStore: storeOf(sessions) };
  const client = await clientOf(context, metadata, person, stores);
  const made = await client.callback(query, { redirect_uri: redirectUri as RedirectUri });
  const session = sessions.get(person.did);
  if (session) return { method: 'oauth', client: metadata, session };
  await made.session.signOut();
  throw new Error(`the browser signed in as ${made.session.did}, not as ${person.did}`);
}

/**
 * An OAuth session with a PDS. Calls must not overlap, because each refresh invalidates the previous access token, and
 * the library discards the session when a fresh token is refused.
 */
export class OAuthSession implements Session {
  private client: Promise<NodeOAuthClient> | undefined;
  private refusal: string | undefined;

  constructor(
    private readonly context: OAuthContext,
    private readonly did: string,
    /** Replaced by a new object at each refresh. */
    public authorization: OAuthAuthorization,
    /** Awaited before the new tokens are used. If it rejected, @atproto/oauth-client-node would revoke them. */
    private readonly onRefresh?: () => Promise<void>,
  ) {}

  call(nsid: string, query: Record<string, string>, body?: object): Promise<JsonAnswer> {
    return this.use(async (client) => {
      const post = {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(body),
      };
      const session = await client.restore(this.did);
      const response = await session.fetchHandler(`/xrpc/${nsid}?${new URLSearchParams(query).toString()}`, {
        redirect: 'error',
        ...(body && post),
      });
      const answer = jsonAnswer(response.status, Object.fromEntries(response.headers), await response.text());
      // A session that may not write vouches can still rent, so that refusal does not end it.
      const isVouch = body && 'collection' in body && body.collection === NSID.vouch;
      if ((answer.body as { error?: unknown } | undefined)?.error === 'ScopeMissingError' && !isVouch)
        this.refusal = 'it does not allow all that renting needs';
      return answer;
    });
  }

  async refresh(): Promise<void> {
    await this.use((client) => client.restore(this.did, true));
  }

  /** Revokes the session at the PDS. */
  async revoke(): Promise<void> {
    await (await this.connect()).revoke(this.did);
  }

  private async use<T>(work: (client: NodeOAuthClient) => Promise<T>): Promise<T> {
    const result = await work(await this.connect()).catch((error: unknown) => {
      if (this.refusal === undefined) throw error;
    });
    if (this.refusal !== undefined) throw new SignInRefused(this.refusal);
    return result as T;
  }

  private connect(): Promise<NodeOAuthClient> {
    this.client ??= clientOf(
      this.context,
      this.authorization.client,
      { did: this.did },
      {
        sessionStore: {
          get: () => this.authorization.session,
          set: async (_, session) => {
            this.authorization = { ...this.authorization, session };
            await this.onRefresh?.();
          },
          del: () => undefined,
        },
        onSessionDeleted: (_, cause) => {
          const why = isExpectedSessionError(cause) ? `: ${messageOf(cause).slice(0, 200)}` : '';
          this.refusal = `its PDS has ended the session${why}`;
        },
      },
    );
    return this.client;
  }
}

async function clientOf(
  { reader, keys, allowHttp }: OAuthContext,
  clientMetadata: ClientMetadata,
  person: Person,
  more: Partial<NodeOAuthClientOptions>,
): Promise<NodeOAuthClient> {
  const hasKey = clientMetadata.token_endpoint_auth_method === 'private_key_jwt';
  return new NodeOAuthClient({
    clientMetadata,
    keyset: hasKey ? [await JoseKey.fromImportable(keys.clientKey, CLIENT_KEY_ID)] : undefined,
    allowHttp,
    fetch: reader.http.fetch,
    identityResolver: identitiesOf(reader, person),
    requestLock: requestLocalLock,
    stateStore: storeOf(new Map<string, NodeSavedState>()),
    sessionStore: storeOf(new Map<string, NodeSavedSession>()),
    ...more,
  });
}

/** Replaces the library's resolver, whose calls would bypass `GuardedHttp`. */
function identitiesOf(reader: MarketReader, person: Person): Identities {
  return {
    async resolve(did, options) {
      const { pds } = await reader.identities.resolve(did, options?.noCache ? 'fresh' : undefined);
      const service = [{ id: '#atproto_pds', type: 'AtprotoPersonalDataServer', serviceEndpoint: pds }];
      const handle = (did === person.did && person.handle) || 'handle.invalid';
      return { did, didDoc: { id: did, service }, handle } as Awaited<ReturnType<Identities['resolve']>>;
    },
  };
}

function storeOf<T>(map: Map<string, T>): {
  get(key: string): T | undefined;
  set(key: string, value: T): void;
  del(key: string): void;
} {
  return {
    get: (key) => map.get(key),
    set: (key, value) => void map.set(key, value),
    del: (key) => void map.delete(key),
  };
}
