import { accountSecret } from '@ebbtide/authorization';
import { AccountChanges, keepRestrictions, OwnedClusters, restrictionsRef } from '@ebbtide/clusters';
import { allOf } from '@ebbtide/concurrency';
import { ifAbsent, keyOf, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer, WatchedAccounts, type ClusterRequest } from '@ebbtide/hosting';
import { Accounts, Clusters, homeNamespace, isDeleting, type Account, type Cluster } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { isBarred } from '../accounts/access';
import { Door } from '../accounts/door';
import { Homes } from '../accounts/homes';
import { accountsWithAccess, Shares } from '../clusters/shares';
import { Meter } from '../metering/meter';

const LOOK_AGAIN_MS = 1_000;

/** Carries out an account's suspension and its deletion. */
@Injectable()
export class AccountLifecycle {
  constructor(
    private readonly hosting: Hosting,
    private readonly accounts: WatchedAccounts,
    private readonly clusters: OwnedClusters,
    private readonly shares: Shares,
    private readonly homes: Homes,
    private readonly meter: Meter,
    private readonly door: Door,
    private readonly changes: AccountChanges,
  ) {
    const requestsFor = (dids: string[]): ClusterRequest[] =>
      dids.map((key) => ({ key, cluster: undefined }));
    hosting.controller({
      name: 'accounts',
      for: watch(accounts.informer, ({ spec }) => requestsFor([spec.did])),
      watches: [
        watch(door, () =>
          requestsFor(
            accounts.informer
              .list()
              .flatMap(({ spec }) => (spec.associated && !door.keeps(spec.did) ? spec.did : [])),
          ),
        ),
        watch(hosting.clusters, (cluster) =>
          requestsFor(
            accountsWithAccess(cluster).filter(
              (did) => cluster.spec.suspended || isBarred(accounts.get(did)),
            ),
          ),
        ),
      ],
      reconcile: (did) => this.reconcile(did),
    });
  }

  private async reconcile(did: string): Promise<Requeue> {
    const { informer } = this.accounts;
    const ref = this.accounts.refOf(did);
    const [account, kept] = [informer.get(keyOf(ref)), informer.get(keyOf(restrictionsRef(ref)))];
    if (kept && !(account && isDeleting(account))) return this.handOver(kept, account);
    if (!account) return undefined;
    if (account.spec.associated && !this.door.keeps(did))
      await this.changes.change(did, () => ({ associated: null }));
    await allOf([
      ...this.accounts.clustersOf(did).map((cluster) => this.follow(cluster, account)),
      ...(isBarred(account) ? this.shares.with(did) : []).map((cluster) => this.unshare(cluster, did)),
    ]);
    return isDeleting(account) ? this.erase(account) : undefined;
  }

  private async follow(cluster: Cluster, account: Account): Promise<unknown> {
    const { api } = this.hosting;
    if (isDeleting(cluster)) return undefined;
    if (isDeleting(account)) return api.delete(Clusters, cluster.metadata);
    const suspended = account.spec.suspended || null;
    if ((cluster.spec.suspended ?? null) === suspended) return undefined;
    return api.patch(Clusters, cluster.metadata, { spec: { suspended } }).catch(ifAbsent);
  }

  private async unshare(cluster: Cluster, did: string): Promise<void> {
    if (isDeleting(cluster)) return;
    await this.clusters.change(cluster.spec.account, cluster.metadata.name, ({ spec }) => ({
      grants: spec.grants.filter(({ account }) => account !== did),
    }));
  }

  /** The authorisation goes only after the clusters, and node-market gives it up only after their nodes. */
  private async erase(account: Account): Promise<Requeue> {
    const { api } = this.hosting;
    const { did } = account.spec;
    const [home, later] = [homeNamespace(did), { at: this.hosting.clock.now() + LOOK_AGAIN_MS }];
    if (this.accounts.clustersOf(did).length > 0) return undefined;
    if (await this.homes.stands(home)) {
      const secret = accountSecret(did);
      await secret.patchIf(api, ({ withdrawn }) => !withdrawn, { withdrawn: 'true' });
      if ((await secret.read(api))?.sealed) return later;
      await secret.delete(api);
      if ((await secret.read(api)) || (await api.list(Clusters, { namespace: home })).items.length > 0)
        return later;
    }
    await this.meter.erase(did);
    if (!(await this.homes.remove(home))) return later;
    // Else node-market has yet to take back the operator's endorsement.
    if (account.status.associated) return undefined;
    await keepRestrictions(api, account);
    await removeFinalizer(api, Accounts, account);
    return undefined;
  }

  /** Ends the time in which an account's restrictions are kept apart, which a crash may have drawn out. */
  private async handOver(kept: Account, account: Account | undefined): Promise<undefined> {
    if (account) await this.hosting.api.delete(Accounts, kept.metadata);
    else await this.changes.open(kept.spec.did);
  }
}
