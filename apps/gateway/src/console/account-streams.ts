import type { ServerResponse } from 'node:http';
import { withoutManagedFields } from '@ebbtide/clusters';
import { Hosting, AccountCache } from '@ebbtide/hosting';
import { EbbtideError, type AccountChange, type Cluster, type NarrowToken } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
import { reaches, seenByToken } from '../accounts/token-scope';
import type { Person } from '../accounts/tokens';
import { accountsWithAccess, seenBy, Shares } from '../clusters/shares';
import { Subscribers } from '../clusters/subscribers';
import { GatewaySettings } from '../settings';

const OPERATOR_HINT_MS = 1_000;

/** Streams the changes of all clusters that an account owns or that are shared with it. */
@Injectable()
export class AccountStreams {
  private readonly subscribers: Subscribers<AccountChange>;
  private hint: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly shares: Shares,
    access: AccountAccess,
  ) {
    this.subscribers = new Subscribers(access, 'one account');
    hosting.clusters.onChange((cluster, { previous, deleted }) => {
      const seeing = deleted ? [] : accountsWithAccess(cluster);
      const gone = { type: 'gone' as const, id: cluster.spec.id };
      for (const did of new Set([cluster, previous].flatMap(accountsWithAccess)))
        if (this.subscribers.has(did))
          this.subscribers.send(did, seeing.includes(did) ? changeFor(did, cluster) : gone);
      this.hintToOperator();
    });
    hosting.nodeClaims.onChange(({ spec: { cluster } }) => {
      for (const did of accountsWithAccess(hosting.cluster(cluster.id)))
        this.subscribers.send(did, { type: 'claims', id: cluster.id });
      this.hintToOperator();
    });
    accounts.informer.onChange(({ spec }) => {
      this.subscribers.send(spec.did, { type: 'installation' });
      this.hintToOperator();
    });
  }

  open(person: Person, token: NarrowToken | undefined, takeOver: () => ServerResponse): void {
    const { account } = person;
    if (!this.hosting.clusters.current)
      throw new EbbtideError('unavailable', "The clusters can't be read now. Try again.");
    const all = [...this.accounts.clustersOf(account), ...this.shares.sharedWith(account)];
    const first: AccountChange[] = [...all.map((cluster) => changeFor(account, cluster)), { type: 'synced' }];
    this.subscribers.add(account, person, takeOver, first, token && filterFor(token));
  }

  /** Tells the operator's console, at most once a second, that its view of the installation is out of date. */
  private hintToOperator(): void {
    const { operator = '' } = this.settings;
    if (!this.subscribers.has(operator)) return;
    this.hint ??= setTimeout(() => {
      this.hint = undefined;
      this.subscribers.send(operator, { type: 'installation' });
    }, OPERATOR_HINT_MS);
  }
}

function changeFor(did: string, cluster: Cluster): AccountChange {
  return {
    type: 'cluster',
    cluster: did === cluster.spec.account ? withoutManagedFields(cluster) : seenBy(did, cluster),
  };
}

/** Passes on only what concerns the clusters that a narrow token reaches, or has reached during this stream. */
export function filterFor(token: NarrowToken): (change: AccountChange) => AccountChange | undefined {
  const shown = new Set<string>();
  const gone = (id: string): AccountChange | undefined =>
    shown.delete(id) ? { type: 'gone', id } : undefined;
  return (change) => {
    switch (change.type) {
      case 'cluster':
        if (!reaches(token, change.cluster)) return gone(change.cluster.spec.id);
        shown.add(change.cluster.spec.id);
        return { ...change, cluster: seenByToken(token, change.cluster) };
      case 'gone':
        return gone(change.id);
      case 'claims':
        return shown.has(change.id) ? change : undefined;
      case 'synced':
        return change;
      case 'installation':
        return undefined;
    }
  };
}
