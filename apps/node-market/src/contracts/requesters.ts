import { Secrets } from '@ebbtide/controller-kit';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { accountSecret, Hosting } from '@ebbtide/hosting';
import { MarketReader, Participant } from '@ebbtide/market';
import { homeNamespace, isInService, LABELS, messageOf } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { NodeMarketSettings } from '../settings';

/** Each account's presence on the market: nodes are rented as their cluster's owner. */
@Injectable()
export class Requesters implements OnApplicationBootstrap {
  readonly reader: MarketReader;
  private readonly byHome = new Map<string, Promise<Participant>>();

  constructor(
    settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {
    this.reader = new MarketReader(new GuardedHttp(settings.allowedRanges), settings.plcUrl);
    // A new sign-in may have brought another password.
    hosting
      .watch(Secrets, { labelSelector: `${LABELS.purpose}=account` })
      .onChange(({ metadata }) => this.byHome.delete(metadata?.namespace ?? ''));
  }

  /** Signs in while a control plane starts, which takes that off the path of its first pod. */
  onApplicationBootstrap(): void {
    this.hosting.clusters.onChange((cluster, { previous, deleted }) => {
      if (previous || deleted || !isInService(cluster)) return;
      const { account } = cluster.spec;
      this.of(account)
        .then((requester) => requester.prepare())
        .catch((error: unknown) =>
          this.log.warn({ account, error: messageOf(error) }, 'An account could not be signed in'),
        );
    });
  }

  of(account: string): Promise<Participant> {
    const home = homeNamespace(account);
    const known = this.byHome.get(home);
    if (known) return known;
    const loading = this.load(account);
    this.byHome.set(home, loading);
    loading.catch(() => this.byHome.delete(home));
    return loading;
  }

  private async load(did: string): Promise<Participant> {
    const secret = await accountSecret(did).read(this.hosting.api);
    if (!secret) throw new Error(`Account ${did} has not signed in, so nothing can be rented in its name.`);
    return new Participant(this.reader, { did, ...secret }, 'market_requester');
  }
}
