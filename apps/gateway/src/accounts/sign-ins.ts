import {
  accountSecret,
  AuthorizationKeys,
  canBeConfidential,
  confidentialClient,
  loadOAuth,
  loopbackClient,
  OPERATOR_SCOPE,
  redirectUriOf,
  TENANT_SCOPE,
  type Authorization,
  type ClientMetadata,
  type OAuthContext,
  type PendingLogin,
  type SignIn,
} from '@ebbtide/authorization';
import { AccountChanges, randomId } from '@ebbtide/clusters';
import { Hosting, WatchedAccounts } from '@ebbtide/hosting';
import {
  generateAttestationKey,
  MarketReader,
  PasswordSession,
  SignInRefused,
  XrpcError,
  type Person,
} from '@ebbtide/market';
import {
  EbbtideError,
  homeNamespace,
  isDeleting,
  messageOf,
  type LoginCompletion,
  type LoginReply,
  type LoginRequest,
  type SignInReply,
  type SignInRequest,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Rates } from '../rate-limits/rates';
import { GatewaySettings } from '../settings';
import { AccountTokens } from './account-tokens';
import { Door } from './door';
import { Homes } from './homes';
import { People } from './people';

const TICKET = 'login';
const TICKET_MS = 600_000;

/** Has an account's own PDS say who is calling, and keeps what lets node-market rent in its name. */
@Injectable()
export class SignIns {
  readonly client: ClientMetadata;
  private readonly context: OAuthContext;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly reader: MarketReader,
    private readonly keys: AuthorizationKeys,
    private readonly people: People,
    private readonly door: Door,
    private readonly accounts: WatchedAccounts,
    private readonly changes: AccountChanges,
    private readonly tokens: AccountTokens,
    private readonly homes: Homes,
    private readonly rates: Rates,
    private readonly log: Log,
  ) {
    const { publicUrl, tlsCa, plcUrl } = settings;
    this.client = canBeConfidential(publicUrl, tlsCa !== undefined)
      ? confidentialClient(publicUrl)
      : loopbackClient(settings.consolePort);
    this.context = { reader, keys, allowHttp: plcUrl.startsWith('http:') };
  }

  async withPassword({ account, appPassword: password }: SignInRequest): Promise<SignInReply> {
    const person = await this.people.findAdmitted(account);
    const refund = this.rates.chargePassword(person.did);
    const kind = await new PasswordSession(this.reader, person.did, password)
      .signIn()
      .catch((error: unknown) => {
        if (error instanceof SignInRefused)
          throw new EbbtideError(
            'unauthorized',
            "appPassword must be one of the account's app passwords: its PDS refused it.",
          );
        if (!(error instanceof XrpcError && error.final)) refund();
        throw new EbbtideError(
          'unavailable',
          `The account's PDS could not check the password. ${messageOf(error)}`,
        );
      });
    refund();
    if (kind === 'main-password')
      throw new EbbtideError(
        'invalid',
        "appPassword must be an app password. That was the account's main one, and it was not kept.",
      );
    return this.enter(person, { method: 'app-password', password });
  }

  async begin({ account, port, console: toConsole }: LoginRequest): Promise<LoginReply> {
    const person = await this.people.findAdmitted(account);
    const scope = person.did === this.settings.operator ? OPERATOR_SCOPE : TENANT_SCOPE;
    const wanted = { person, scope, redirectUri: redirectUriOf(this.client, toConsole ? 'console' : port) };
    const { beginLogin } = await loadOAuth();
    const { url, pending } = await beginLogin(this.context, this.client, wanted).catch((error: unknown) => {
      throw new EbbtideError(
        'unavailable',
        `The account's PDS did not start an OAuth sign-in: ${causesOf(error)}. An app password is the other way.`,
      );
    });
    return {
      url,
      returnsTo:
        wanted.redirectUri === redirectUriOf(this.client, undefined)
          ? undefined
          : new URL(wanted.redirectUri).origin,
      ticket: await this.keys.seal(TICKET, pending, new Date(this.hosting.clock.now() + TICKET_MS)),
    };
  }

  async finish({ ticket, query }: LoginCompletion): Promise<SignInReply> {
    const pending = await this.keys.open<PendingLogin>(TICKET, ticket);
    if (!pending)
      throw new EbbtideError(
        'unauthorized',
        'ticket must be that of a sign-in begun in the last ten minutes.',
      );
    await this.door.require(pending.person.did);
    const { finishLogin } = await loadOAuth();
    const authorization = await finishLogin(
      this.context,
      this.client,
      pending,
      new URLSearchParams(query),
    ).catch((error: unknown) => {
      throw new EbbtideError('unauthorized', `The sign-in was not completed: ${causesOf(error)}.`);
    });
    return this.enter(pending.person, authorization);
  }

  /** A suspended account, or one that is being deleted, signs in too: a release may be waiting for that. */
  private async enter({ did, handle }: Person, authorization: Authorization): Promise<SignInReply> {
    const { api } = this.hosting;
    const isEnding = isDeleting(await this.changes.open(did));
    if (!isEnding) await this.homes.open(did);
    const fresh = {
      id: randomId(),
      sealed: await this.keys.seal(did, authorization),
      refreshedAt: authorization.method === 'oauth' ? this.hosting.clock.timestamp() : '',
      lapsed: '',
      withdrawn: isEnding ? 'true' : '',
    };
    const secret = accountSecret(did);
    const make = async (): Promise<SignIn> => ({ ...fresh, attestationKey: await generateAttestationKey() });
    const former = isEnding
      ? (await this.homes.stands(homeNamespace(did))) && (await secret.read(api))
      : await secret.readOrCreate(api, make);
    if (former && former.id !== fresh.id) {
      await secret.patch(api, fresh);
      this.revoke(did, former).catch((error: unknown) =>
        this.log.warn(
          { account: did, error: messageOf(error) },
          'A replaced authorisation could not be revoked',
        ),
      );
    }
    if (this.accounts.get(did)?.spec.handle !== handle)
      await this.changes.change(did, () => ({ handle: handle ?? null }));
    const { token, expiresAt } = await this.tokens.issue(did);
    return { account: did, handle, token, expiresAt };
  }

  private async revoke(did: string, { sealed, lapsed }: SignIn): Promise<void> {
    const former = sealed && !lapsed ? await this.keys.open<Authorization>(did, sealed) : undefined;
    if (former?.method === 'oauth')
      await new (await loadOAuth()).OAuthSession(this.context, did, former).revoke();
  }
}

/** The library wraps what a server said in errors of its own. */
function causesOf(error: unknown): string {
  const { cause } = error as Error;
  const own = messageOf(error).slice(0, 300);
  const below = cause instanceof Error ? causesOf(cause) : '';
  return below && !own.includes(below) ? `${own}: ${below}`.slice(0, 900) : own;
}
