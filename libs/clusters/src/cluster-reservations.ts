import { Hosting, AccountCache } from '@ebbtide/hosting';
import { Clusters, EbbtideError, homeNamespace, overQuota, type Account } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountChanges } from './account-changes';

/** A reservation expires in case its replica died. This is longer than a call to the hosting API server can take. */
const RESERVATION_MS = 60_000;

/**
 * Enforces an account's quota of clusters across replicas, by reserving each new cluster in the Account's status
 * first.
 */
@Injectable()
export class ClusterReservations {
  constructor(
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly changes: AccountChanges,
  ) {}

  async withReservation<T>(did: string, clusterId: string, create: () => Promise<T>): Promise<T> {
    const limit = this.accounts.quotasOf(did).clusters;
    if (limit === undefined) return create();
    await this.changes.change(did, (account) => this.reserve(account, clusterId, limit), 'status');
    try {
      return await create();
    } finally {
      await this.changes
        .change(did, () => ({ creating: { [clusterId]: null } }), 'status')
        .catch(() => undefined);
    }
  }

  /**
   * The clusters are listed after the Account was read, so the list has any cluster whose reservation was already
   * removed.
   */
  private async reserve({ spec, status }: Account, clusterId: string, limit: number): Promise<object> {
    const { items } = await this.hosting.api.list(Clusters, { namespace: homeNamespace(spec.did) });
    const now = this.hosting.clock.now();
    const places = Object.entries(status.creating ?? {});
    const held = places.filter(([, until]) => Date.parse(until) > now).map(([id]) => id);
    if (new Set([...held, ...items.map((cluster) => cluster.spec.id)]).size >= limit)
      throw new EbbtideError(
        'forbidden',
        `${overQuota('clusters', limit)}. Delete a cluster, or ask the operator for more.`,
      );
    const stale = places.filter(([id]) => !held.includes(id)).map(([id]) => [id, null] as const);
    return {
      creating: { ...Object.fromEntries(stale), [clusterId]: new Date(now + RESERVATION_MS).toISOString() },
    };
  }
}
