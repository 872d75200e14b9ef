import { Secrets, type Informer } from '@ebbtide/controller-kit';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { ACCOUNT_SECRET, accountSecret, Hosting } from '@ebbtide/hosting';
import { MarketReader, Participant } from '@ebbtide/market';
import {
  homeNamespace,
  isDeleting,
  LABELS,
  messageOf,
  type Cluster,
  type ComputeContract,
} from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Secret } from 'kubernetes-types/core/v1';
import { NodeMarketSettings } from '../settings';
import { Deal } from './deal';

/** Each account's presence on the market: nodes are rented as their cluster's owner. */
@Injectable()
export class Requesters implements OnLeading {
  readonly reader: MarketReader;
  /** The sign-ins, one in each home. */
  readonly secrets: Informer<Secret>;
  readonly secretsIn: (namespace: string) => Secret[];
  private readonly byHome = new Map<string, Promise<Participant>>();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {
    this.reader = new MarketReader(new GuardedHttp(settings.allowedRanges), settings.plcUrl);
    // Asking by name lets RBAC allow these Secrets and no others.
    this.secrets = hosting.watch(Secrets, {
      fieldSelector: `metadata.name=${ACCOUNT_SECRET}`,
      labelSelector: `${LABELS.purpose}=account`,
    });
    this.secretsIn = this.secrets.index(({ metadata }) => metadata?.namespace ?? '');
    // A new sign-in may have brought another password.
    this.secrets.onChange(({ metadata }) => this.byHome.delete(metadata?.namespace ?? ''));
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

  /** Why nothing can be rented for a cluster, if so. */
  obstacle({ metadata, spec: { account } }: Cluster): { reason: string; message: string } | undefined {
    const home = homeNamespace(account);
    if (metadata.namespace !== home)
      return {
        reason: 'NoHome',
        message: `The cluster is not in ${home}, the home of ${account}, so it rents nothing.`,
      };
    if (this.secretsIn(home).some((secret) => !isDeleting(secret))) return undefined;
    return {
      reason: 'NoAccount',
      message: `Account ${account} has not signed in, so nothing can be rented in its name.`,
    };
  }

  async deal({ spec }: ComputeContract): Promise<Deal> {
    return new Deal(this.reader, await this.of(spec.account), spec, this.settings.marketUrl);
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
