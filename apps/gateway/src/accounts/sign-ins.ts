import {
  accountSecret,
  AuthorizationKeys,
  canBeConfidential,
  confidentialClient,
  expiryOf,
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
import { Hosting, AccountCache } from '@ebbtide/hosting';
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
import { PublicCertificate } from '../public-certificate/public-certificate';
import { RateLimiter } from '../rate-limits/rate-limiter';
import { acmeUrlOf, GatewaySettings } from '../settings';
import { AccountAllowlist } from './account-allowlist';
import { AccountNamespaces } from './account-namespaces';
import { AccountResolver } from './account-resolver';
import { AccountTokens } from './account-tokens';

const TICKET = 'login';
const TICKET_MS = 600_000;

/** Authenticates a user at their own PDS, and stores the authorization with which node-market rents in their name. */
@Injectable()
export class SignIns {
  /** Undefined unless the installation has a public name, with a trusted certificate or one from ACME. */
  readonly confidential: ClientMetadata | undefined;
  private readonly needsAcme: boolean;
  private readonly loopback: ClientMetadata;
  private readonly context: OAuthContext;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly reader: MarketReader,
    private readonly keys: AuthorizationKeys,
    private readonly resolver: AccountResolver,
    private readonly allowlist: AccountAllowlist,
    private readonly accounts: AccountCache,
    private readonly changes: AccountChanges,
    private readonly tokens: AccountTokens,
    private readonly namespaces: AccountNamespaces,
    private readonly rates: RateLimiter,
    private readonly certificate: PublicCertificate,
    private readonly log: Log,
  ) {
    const { publicUrl, tlsCa, plcUrl } = settings;
    // A session is tied to its client's URL, so a public URL that qualifies is kept when ACME is added.
    const url = canBeConfidential(publicUrl, tlsCa !== undefined) ? publicUrl : acmeUrlOf(settings);
    this.confidential = url && canBeConfidential(url, false) ? confidentialClient(url) : undefined;
    this.needsAcme = url === acmeUrlOf(settings);
    this.loopback = loopbackClient(settings.consolePort);
    this.context = { reader, keys, allowHttp: plcUrl.startsWith('http:') };
  }

  async withPassword({ account, appPassword: password }: SignInRequest): Promise<SignInReply> {
    const person = await this.resolver.findAllowed(account);
    const refund = this.rates.chargePassword(person.did);
    const kind = await new PasswordSession(this.reader, person.did, password)
      .signIn()
      .catch((error: unknown) => {
        if (error instanceof SignInRefused)
          throw new EbbtideError('unauthorized', 'That app password is wrong.');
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
        "That is the account's main password, and it was not stored. Sign in with an app password.",
      );
    return this.completeSignIn(person, { method: 'app-password', password });
  }

  async begin({ account, port, console: toConsole }: LoginRequest): Promise<LoginReply> {
    const person = await this.resolver.findAllowed(account);
    const scope = person.did === this.settings.operator ? OPERATOR_SCOPE : TENANT_SCOPE;
    // While ACME has given no valid certificate, a PDS could not read the confidential client's metadata.
    const isReadable = !this.needsAcme || this.certificate.trustedUrl !== undefined;
    const client = (isReadable && this.confidential) || this.loopback;
    const wanted = { person, scope, redirectUri: redirectUriOf(client, toConsole ? 'console' : port) };
    const { beginLogin } = await loadOAuth();
    const { url, pending } = await beginLogin(this.context, client, wanted).catch((error: unknown) => {
      throw new EbbtideError(
        'unavailable',
        `The account's PDS did not start an OAuth sign-in: ${causesOf(error)}. You can sign in with an app password instead.`,
      );
    });
    return {
      url,
      returnsTo:
        wanted.redirectUri === redirectUriOf(client, undefined)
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
        'This sign-in is not valid, or was started more than ten minutes ago. Start it again.',
      );
    await this.allowlist.requireAllowed(pending.person.did, pending.person.handle);
    const { finishLogin } = await loadOAuth();
    const authorization = await finishLogin(
      this.context,
      // The certificate may have arrived since the sign-in began.
      (pending.redirectUri.startsWith('https:') && this.confidential) || this.loopback,
      pending,
      new URLSearchParams(query),
    ).catch((error: unknown) => {
      throw new EbbtideError('unauthorized', `The sign-in was not completed: ${causesOf(error)}.`);
    });
    return this.completeSignIn(pending.person, authorization);
  }

  /**
   * An account that is suspended or being deleted can sign in too, since releasing its nodes may need a new
   * authorization.
   */
  private async completeSignIn({ did, handle }: Person, authorization: Authorization): Promise<SignInReply> {
    const { api } = this.hosting;
    const isBeingDeleted = isDeleting(await this.changes.open(did));
    if (!isBeingDeleted) await this.namespaces.ensure(did);
    const fresh = {
      id: randomId(),
      sealed: await this.keys.seal(did, authorization),
      refreshedAt: authorization.method === 'oauth' ? this.hosting.clock.timestamp() : '',
      expiresAt: expiryOf(authorization, this.hosting.clock.now()),
      lapsed: '',
      withdrawn: isBeingDeleted ? 'true' : '',
    };
    const secret = accountSecret(did);
    const make = async (): Promise<SignIn> => ({ ...fresh, attestationKey: await generateAttestationKey() });
    const former = isBeingDeleted
      ? (await this.namespaces.exists(homeNamespace(did))) && (await secret.read(api))
      : await secret.readOrCreate(api, make);
    if (former && former.id !== fresh.id) {
      await secret.patch(api, fresh);
      this.revoke(did, former).catch((error: unknown) =>
        this.log.warn(
          { account: did, error: messageOf(error) },
          'A replaced authorization could not be revoked',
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

/** The OAuth library wraps a server's error in its own, so the message includes the chain of causes. */
function causesOf(error: unknown): string {
  const { cause } = error as Error;
  const own = messageOf(error).slice(0, 300);
  const below = cause instanceof Error ? causesOf(cause) : '';
  return below && !own.includes(below) ? `${own}: ${below}`.slice(0, 900) : own;
}
