import type { ServerResponse } from 'node:http';
import { withoutManagedFields } from '@ebbtide/clusters';
import { Hosting, AccountCache } from '@ebbtide/hosting';
import { EbbtideError, type AccountChange, type Cluster } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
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
    accounts.informer.onChange(() => this.hintToOperator());
  }

  open(person: Person, takeOver: () => ServerResponse): void {
    const { account } = person;
    if (!this.hosting.clusters.current)
      throw new EbbtideError('unavailable', "The clusters can't be read now. Try again.");
    const all = [...this.accounts.clustersOf(account), ...this.shares.sharedWith(account)];
    this.subscribers.add(account, person, takeOver, [
      ...all.map((cluster) => changeFor(account, cluster)),
      { type: 'synced' },
    ]);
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
