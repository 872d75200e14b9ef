import { accountSecret, AuthorizationKeys } from '@ebbtide/authorization';
import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { Hosting } from '@ebbtide/hosting';
import { MarketReader, Participant } from '@ebbtide/market';
import { homeNamespace, messageOf } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { NodeMarketSettings } from '../settings';
import { AccountSession } from './account-session';
import { SignInSecrets } from './sign-in-secrets';

interface Requester {
  participant: Participant;
  authorization: AccountSession;
}

/** Holds a market client for each account. Nodes are rented in the name of their cluster's owner. */
@Injectable()
export class Requesters implements OnLeading {
  readonly reader: MarketReader;
  private readonly byNamespace = new Map<string, Promise<Requester>>();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly keys: AuthorizationKeys,
    signIns: SignInSecrets,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    this.reader = new MarketReader(new GuardedHttp(settings.allowedRanges), settings.plcUrl, clock);
    signIns.secrets.onChange(({ metadata, data }, { previous, deleted }) => {
      const isAnother = deleted || !data?.['sealed'] || (previous && previous.data?.['id'] !== data['id']);
      const namespace = metadata?.namespace ?? '';
      if (isAnother) return void this.byNamespace.delete(namespace);
      // A process that manages one cluster shares this Secret with the process that manages all of them, so drop the
      // session if the other process has stored newer tokens.
      const held =
        previous?.data?.['sealed'] === data['sealed'] ? undefined : this.byNamespace.get(namespace);
      held?.then(
        ({ authorization }) =>
          authorization.knows(atob(data['sealed'] ?? '')) || this.byNamespace.delete(namespace),
        () => undefined,
      );
    });
  }

  /** Signs in while a control plane is starting, so that its first pod does not wait for the sign-in. */
  onLeading(): void {
    this.hosting.onStart(({ spec: { account } }) => {
      this.of(account)
        .then((requester) => requester.prepare())
        .catch((error: unknown) =>
          this.log.warn({ account, error: messageOf(error) }, 'An account could not be signed in'),
        );
    });
  }

  async of(account: string): Promise<Participant> {
    return (await this.requester(account)).participant;
  }

  async authorizationOf(account: string): Promise<AccountSession> {
    return (await this.requester(account)).authorization;
  }

  /** Retries storing the tokens of every open session. */
  async flush(): Promise<void> {
    for (const held of this.byNamespace.values())
      await (await held.catch(() => undefined))?.authorization.flush();
  }

  private requester(account: string): Promise<Requester> {
    const namespace = homeNamespace(account);
    const known = this.byNamespace.get(namespace);
    if (known) return known;
    const loading = this.load(account);
    this.byNamespace.set(namespace, loading);
    loading.catch(() => this.byNamespace.get(namespace) === loading && this.byNamespace.delete(namespace));
    return loading;
  }

  private async load(did: string): Promise<Requester> {
    const { reader, keys, hosting, clock } = this;
    const signIn = await accountSecret(did).read(hosting.api);
    if (!signIn?.sealed)
      throw new Error(`Account ${did} has not signed in, so nothing can be rented in its name.`);
    const context = { reader, keys, clock, allowHttp: this.settings.plcUrl.startsWith('http:') };
    const authorization = await AccountSession.open(hosting, context, did, signIn);
    const credentials = { did, attestationKey: signIn.attestationKey, session: authorization };
    return { authorization, participant: new Participant(reader, credentials, 'market_requester') };
  }
}
