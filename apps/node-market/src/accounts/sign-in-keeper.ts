import { accountSecret, stateOf, type SignIn } from '@ebbtide/authorization';
import { ifAbsent, Secrets, type Requeue } from '@ebbtide/controller-kit';
import { addFinalizer, FINALIZER, Hosting, removeFinalizer, WatchedAccounts } from '@ebbtide/hosting';
import { Accounts, homeNamespace, isDeleting, isHeld, messageOf, type Account } from '@ebbtide/sdk';
import { gauge, Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../infra/rentals';
import { NodeMarketSettings } from '../settings';
import { fewAtOnce } from '../sweeps';
import { Requesters } from './requesters';
import { SignInStates } from './sign-in-states';

const FLUSH_MS = 5_000;

/**
 * Keeps each authorisation fresh, also while its clusters sleep. Only its owner can release a guest, so it is
 * given up, or goes with its home, only after all has been given back.
 */
@Injectable()
export class SignInKeeper implements OnLeading {
  private readonly rentsIn: (home: string) => boolean;

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly accounts: WatchedAccounts,
    private readonly rentals: Rentals,
    private readonly states: SignInStates,
    private readonly requesters: Requesters,
    private readonly log: Log,
  ) {
    const lookUps = [rentals.contracts, rentals.infras].map((each) =>
      each.index(({ spec }) => homeNamespace(spec.account)),
    );
    this.rentsIn = (home) => lookUps.some((inHome) => inHome(home).length > 0);
  }

  onLeading(): void {
    const { hosting, rentals, states } = this;
    const queue = hosting.queue(
      'sign-ins',
      fewAtOnce((home) => this.guard(home)),
    );
    // Apart, since it calls a PDS. A service that runs one cluster leaves it to the one that runs them all.
    const upkeep = hosting.queue('authorizations', (home) => this.keepUp(home));
    const add = (home = ''): void => {
      queue.add(home, { namespace: home });
      upkeep.add(home, undefined);
    };
    states.secrets.onChange(({ metadata }) => add(metadata?.namespace));
    this.accounts.informer.onChange(({ metadata }, { previous }) => previous || add(metadata.name));
    for (const informer of [rentals.contracts, rentals.infras, hosting.claims])
      informer.onChange(({ spec }, { deleted }) => deleted && add(homeNamespace(spec.account)));
    hosting.claims.onChange(
      (claim, { previous }) =>
        previous && isHeld(previous) && !isHeld(claim) && add(homeNamespace(claim.spec.account)),
    );
    setInterval(() => void this.flush(), FLUSH_MS).unref();
    gauge('releases_awaiting_sign_in', 'Releases that wait for their owners to sign in again', [], (set) => {
      const ending = rentals.contracts
        .list()
        .filter((contract) => isDeleting(contract) && !contract.status.released);
      set(
        {},
        ending.filter(({ spec }) => ['Lapsed', 'None'].includes(stateOf(states.of(spec.account)))).length,
      );
    });
  }

  private async flush(): Promise<void> {
    if (!this.hosting.leadership.holds) return;
    await this.requesters
      .flush()
      .catch((error: unknown) =>
        this.log.warn({ error: messageOf(error) }, 'A refreshed authorisation is not stored yet'),
      );
  }

  private async guard(home: string): Promise<undefined> {
    const { api } = this.hosting;
    const secret = this.states.secretIn(home);
    if (secret && !isDeleting(secret)) await addFinalizer(api, Secrets, secret, FINALIZER).catch(ifAbsent);
    else if (secret && !this.rentsIn(home)) await removeFinalizer(api, Secrets, secret);
    const account = this.accountIn(home);
    const authorization = account && stateOf(this.states.of(account.spec.did));
    if (!account || account.status.authorization === authorization) return;
    if (authorization === 'Lapsed')
      this.log.warn({ account: account.spec.did }, 'An account must sign in again');
    const reported = await api
      .patch(Accounts, account.metadata, { status: { authorization } }, 'status')
      .catch(ifAbsent);
    if (reported) this.accounts.informer.observe(reported);
  }

  private async keepUp(home: string): Promise<Requeue> {
    const did = this.accountIn(home)?.spec.did;
    const signIn = did ? this.states.of(did) : undefined;
    if (!did || !signIn?.sealed) return undefined;
    if (signIn.withdrawn && !this.rentsIn(home) && !this.accounts.liveClaimsOf(did).some(isHeld))
      return this.giveUp(did, signIn);
    if (signIn.lapsed || !signIn.refreshedAt) return undefined;
    const due = Date.parse(signIn.refreshedAt) + this.settings.refreshEveryMs;
    if (Date.now() < due) return { at: due };
    await (await this.requesters.authorizationOf(did)).refresh();
    return { at: Date.now() + this.settings.refreshEveryMs };
  }

  /** We forget it even if its PDS can't be told. */
  private async giveUp(did: string, signIn: SignIn): Promise<undefined> {
    const held = await this.requesters.authorizationOf(did);
    if (held.id !== signIn.id) return;
    await held
      .revoke()
      .catch((error: unknown) =>
        this.log.warn({ account: did, error: messageOf(error) }, 'A PDS was not told of a withdrawal'),
      );
    const forgotten = { sealed: '', refreshedAt: '', lapsed: '' };
    await accountSecret(did).patchIf(this.hosting.api, ({ id }) => id === signIn.id, forgotten);
  }

  private accountIn(home: string): Account | undefined {
    return this.accounts.informer.get(`${this.hosting.namespace}/${home}`);
  }
}
