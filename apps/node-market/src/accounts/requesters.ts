import { accountSecret, AuthorizationKeys } from '@ebbtide/authorization';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { Hosting } from '@ebbtide/hosting';
import { MarketReader, Participant } from '@ebbtide/market';
import { homeNamespace, messageOf, type ComputeContract } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Deal } from '../contracts/deal';
import { NodeMarketSettings } from '../settings';
import { HeldAuthorization } from './held-authorization';
import { SignInStates } from './sign-in-states';

interface Requester {
  participant: Participant;
  authorization: HeldAuthorization;
}

/** Each account's presence on the market: nodes are rented as their cluster's owner. */
@Injectable()
export class Requesters implements OnLeading {
  readonly reader: MarketReader;
  private readonly byHome = new Map<string, Promise<Requester>>();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly keys: AuthorizationKeys,
    states: SignInStates,
    private readonly log: Log,
  ) {
    this.reader = new MarketReader(new GuardedHttp(settings.allowedRanges), settings.plcUrl);
    states.secrets.onChange(({ metadata, data }, { previous, deleted }) => {
      const isAnother = deleted || !data?.['sealed'] || (previous && previous.data?.['id'] !== data['id']);
      const home = metadata?.namespace ?? '';
      if (isAnother) return void this.byHome.delete(home);
      // A service that runs one cluster shares the authorisation with the one that runs them all.
      const held = previous?.data?.['sealed'] === data['sealed'] ? undefined : this.byHome.get(home);
      held?.then(
        ({ authorization }) => authorization.knows(atob(data['sealed'] ?? '')) || this.byHome.delete(home),
        () => undefined,
      );
    });
  }

  /** Signs in while a control plane starts, which takes that off the path of its first pod. */
  onLeading(): void {
    this.hosting.onStart(({ spec: { account } }) => {
      this.of(account)
        .then((requester) => requester.prepare())
        .catch((error: unknown) =>
          this.log.warn({ account, error: messageOf(error) }, 'An account could not be signed in'),
        );
    });
  }

  async deal({ spec }: ComputeContract): Promise<Deal> {
    return new Deal(this.reader, await this.of(spec.account), spec, this.settings.marketUrl);
  }

  async of(account: string): Promise<Participant> {
    return (await this.requester(account)).participant;
  }

  async authorizationOf(account: string): Promise<HeldAuthorization> {
    return (await this.requester(account)).authorization;
  }

  /** Writes what the accounts in use have not been able to store. */
  async flush(): Promise<void> {
    for (const held of this.byHome.values()) await (await held.catch(() => undefined))?.authorization.flush();
  }

  private requester(account: string): Promise<Requester> {
    const home = homeNamespace(account);
    const known = this.byHome.get(home);
    if (known) return known;
    const loading = this.load(account);
    this.byHome.set(home, loading);
    loading.catch(() => this.byHome.get(home) === loading && this.byHome.delete(home));
    return loading;
  }

  private async load(did: string): Promise<Requester> {
    const { reader, keys, hosting } = this;
    const signIn = await accountSecret(did).read(hosting.api);
    if (!signIn?.sealed)
      throw new Error(`Account ${did} has not signed in, so nothing can be rented in its name.`);
    const context = { reader, keys, allowHttp: this.settings.plcUrl.startsWith('http:') };
    const authorization = await HeldAuthorization.open(hosting, context, did, signIn);
    const credentials = { did, attestationKey: signIn.attestationKey, session: authorization };
    return { authorization, participant: new Participant(reader, credentials, 'market_requester') };
  }
}
