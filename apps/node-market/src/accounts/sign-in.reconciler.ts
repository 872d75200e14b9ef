import { accountSecret, expiresAtOf, stateOf, warnsFrom, type SignIn } from '@ebbtide/authorization';
import { Clock } from '@ebbtide/clock';
import { ifAbsent, Secrets, watch, type Requeue, type Source } from '@ebbtide/controller-kit';
import {
  AccountCache,
  addFinalizer,
  FINALIZER,
  Hosting,
  removeFinalizer,
  type ClusterRequest,
} from '@ebbtide/hosting';
import { Accounts, homeNamespace, isDeleting, isHeld, messageOf, type Account } from '@ebbtide/sdk';
import { gauge, Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { MAX_CONCURRENT } from '../reconcile-limits';
import { Rentals } from '../rentals/rentals';
import { NodeMarketSettings } from '../settings';
import { Requesters } from './requesters';
import { SignInSecrets } from './sign-in-secrets';

const FLUSH_MS = 5_000;

/**
 * Refreshes each account's OAuth tokens, even while its clusters sleep. Only the account that rented a guest can
 * release it, so the tokens are revoked, and their Secret may be deleted, only after all of its guests are released.
 */
@Injectable()
export class SignInReconciler implements OnLeading {
  private readonly hasRentalsIn: (namespace: string) => boolean;

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly rentals: Rentals,
    private readonly signIns: SignInSecrets,
    private readonly requesters: Requesters,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const lookUps = [rentals.contracts, rentals.infras].map((each) =>
      each.index(({ spec }) => homeNamespace(spec.account)),
    );
    this.hasRentalsIn = (namespace) => lookUps.some((inNamespace) => inNamespace(namespace).length > 0);
    const watches = (toRequest: (namespace?: string) => ClusterRequest): Source<ClusterRequest>[] => [
      watch(signIns.secrets, ({ metadata }) => toRequest(metadata?.namespace)),
      watch(accounts.informer, ({ metadata }, { previous }) => !previous && toRequest(metadata.name)),
      watch(rentals.contracts, ({ spec }, { deleted }) => deleted && toRequest(homeNamespace(spec.account))),
      watch(rentals.infras, ({ spec }, { deleted }) => deleted && toRequest(homeNamespace(spec.account))),
      watch(
        hosting.nodeClaims,
        (claim, { previous, deleted }) =>
          (deleted || (previous && isHeld(previous) && !isHeld(claim))) &&
          toRequest(homeNamespace(claim.spec.account)),
      ),
    ];
    hosting.controller({
      name: 'sign-ins',
      watches: watches((key = '') => ({ key, cluster: { namespace: key } })),
      reconcile: (namespace) => this.reconcileSecret(namespace),
      maxConcurrent: MAX_CONCURRENT,
    });
    // This has its own queue because it calls a PDS. Only the process that manages all clusters runs it.
    hosting.controller({
      name: 'authorizations',
      watches: watches((key = '') => ({ key, cluster: undefined })),
      reconcile: (namespace) => this.reconcileTokens(namespace),
    });
  }

  onLeading(): void {
    const { rentals, signIns } = this;
    setInterval(() => void this.flush(), FLUSH_MS).unref();
    gauge('releases_awaiting_sign_in', 'Releases that wait for their owners to sign in again', [], (set) => {
      const ending = rentals.contracts.list().filter((each) => isDeleting(each) && !each.status.released);
      const states = ending.map(({ spec }) => stateOf(signIns.of(spec.account)));
      set({}, states.filter((state) => state === 'Lapsed' || state === 'None').length);
    });
    gauge(
      'authorizations_expiring',
      'Accounts with clusters whose authorisations are about to end',
      [],
      (set) => {
        const owners = [...new Set(this.hosting.clusters.list().map(({ spec }) => spec.account))];
        set({}, owners.filter((did) => warnsFrom(expiresAtOf(signIns.of(did))) <= this.clock.now()).length);
      },
    );
  }

  private async flush(): Promise<void> {
    if (!this.hosting.leadership.holds) return;
    await this.requesters
      .flush()
      .catch((error: unknown) =>
        this.log.warn({ error: messageOf(error) }, 'A refreshed authorisation is not stored yet'),
      );
  }

  private async reconcileSecret(namespace: string): Promise<undefined> {
    const { api } = this.hosting;
    const secret = this.signIns.secretIn(namespace);
    if (secret && !isDeleting(secret)) await addFinalizer(api, Secrets, secret, FINALIZER).catch(ifAbsent);
    else if (secret && !this.hasRentalsIn(namespace)) await removeFinalizer(api, Secrets, secret);
    const account = this.accountIn(namespace);
    if (!account) return;
    const signIn = this.signIns.of(account.spec.did);
    const [authorization, expiresAt] = [stateOf(signIn), expiresAtOf(signIn)];
    if (account.status.authorization === authorization && account.status.authorizationExpiresAt === expiresAt)
      return;
    if (authorization === 'Lapsed')
      this.log.warn({ account: account.spec.did }, 'An account must sign in again');
    const reported = await api
      .patch(
        Accounts,
        account.metadata,
        { status: { authorization, authorizationExpiresAt: expiresAt ?? null } },
        'status',
      )
      .catch(ifAbsent);
    if (reported) this.accounts.informer.observe(reported);
  }

  private async reconcileTokens(namespace: string): Promise<Requeue> {
    const did = this.accountIn(namespace)?.spec.did;
    const signIn = did ? this.signIns.of(did) : undefined;
    if (!did || !signIn?.sealed) return undefined;
    if (signIn.withdrawn && !this.hasRentalsIn(namespace) && !this.accounts.liveClaimsOf(did).some(isHeld))
      return this.revoke(did, signIn);
    if (signIn.lapsed || !signIn.refreshedAt) return undefined;
    const due = Date.parse(signIn.refreshedAt) + this.settings.refreshEveryMs;
    if (this.clock.now() < due) return { at: due };
    await (await this.requesters.authorizationOf(did)).refresh();
    return { at: this.clock.now() + this.settings.refreshEveryMs };
  }

  /** The stored tokens are erased even if the PDS can't be reached to revoke them. */
  private async revoke(did: string, signIn: SignIn): Promise<undefined> {
    const held = await this.requesters.authorizationOf(did);
    if (held.id !== signIn.id) return;
    await held
      .revoke()
      .catch((error: unknown) =>
        this.log.warn(
          { account: did, error: messageOf(error) },
          'A withdrawn authorisation could not be revoked at its PDS',
        ),
      );
    const forgotten = { sealed: '', refreshedAt: '', lapsed: '' };
    await accountSecret(did).patchIf(this.hosting.api, ({ id }) => id === signIn.id, forgotten);
  }

  private accountIn(namespace: string): Account | undefined {
    return this.accounts.informer.get(`${this.hosting.namespace}/${namespace}`);
  }
}
