import { accountSecret } from '@ebbtide/authorization';
import { AccountChanges, keepRestrictions, OwnedClusters, restrictionsRef } from '@ebbtide/clusters';
import { allOf } from '@ebbtide/concurrency';
import { ifAbsent, keyOf, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer, AccountCache, type ClusterRequest } from '@ebbtide/hosting';
import {
  Accounts,
  Clusters,
  homeNamespace,
  isDeleting,
  type Account,
  type AccountSpec,
  type Cluster,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { isSuspendedOrDeleting } from '../accounts/access';
import { AccountAllowlist } from '../accounts/account-allowlist';
import { AccountNamespaces } from '../accounts/account-namespaces';
import { accountsWithAccess, Shares } from '../clusters/shares';
import { Meter } from '../metering/meter';

const REQUEUE_MS = 1_000;

/** Applies an account's suspension to its clusters, and cleans up after an account that is being deleted. */
@Injectable()
export class AccountReconciler {
  constructor(
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly clusters: OwnedClusters,
    private readonly shares: Shares,
    private readonly namespaces: AccountNamespaces,
    private readonly meter: Meter,
    private readonly allowlist: AccountAllowlist,
    private readonly changes: AccountChanges,
  ) {
    const noLongerAllowed = (): string[] =>
      accounts.informer.list().flatMap(({ spec }) => (this.losesAssociation(spec) ? spec.did : []));
    const affectedBy = (cluster: Cluster): string[] =>
      accountsWithAccess(cluster).filter(
        (did) => cluster.spec.suspended || isSuspendedOrDeleting(accounts.get(did)),
      );
    const requestFor = (did: string): ClusterRequest => ({ key: did, cluster: undefined });
    hosting.controller({
      name: 'accounts',
      for: watch(accounts.informer, ({ spec }) => requestFor(spec.did)),
      watches: [
        watch(allowlist, () => noLongerAllowed().map(requestFor)),
        watch(hosting.clusters, (cluster) => affectedBy(cluster).map(requestFor)),
      ],
      reconcile: (did) => this.reconcile(did),
    });
  }

  private async reconcile(did: string): Promise<Requeue> {
    const { informer } = this.accounts;
    const ref = this.accounts.refOf(did);
    const [account, kept] = [informer.get(keyOf(ref)), informer.get(keyOf(restrictionsRef(ref)))];
    if (kept && !(account && isDeleting(account))) return this.transferRestrictions(kept, account);
    if (!account) return undefined;
    if (this.losesAssociation(account.spec)) await this.changes.change(did, () => ({ associated: null }));
    await allOf([
      ...this.accounts.clustersOf(did).map((cluster) => this.reconcileCluster(cluster, account)),
      ...(isSuspendedOrDeleting(account) ? this.shares.sharedWith(did) : []).map((cluster) =>
        this.unshare(cluster, did),
      ),
    ]);
    return isDeleting(account) ? this.finalize(account) : undefined;
  }

  /**
   * node-market can't tell whom the settings and vouches admit, so such an account's request to be endorsed is dropped.
   * It does see a removal, so a removed account keeps its request, and is endorsed again when it is admitted.
   */
  private losesAssociation({ did, associated }: AccountSpec): boolean {
    return associated === true && this.allowlist.admissionOf(did) === 'none';
  }

  private async reconcileCluster(cluster: Cluster, account: Account): Promise<unknown> {
    const { api } = this.hosting;
    if (isDeleting(cluster)) return undefined;
    // The deletion of an account waits for a protected cluster, until the operator lifts the protection.
    if (isDeleting(account) && !cluster.spec.protected)
      return api.deleteUnchanged(Clusters, cluster.metadata);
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

  /**
   * The account's PDS authorization is deleted after its clusters, because node-market needs it to release their
   * nodes.
   */
  private async finalize(account: Account): Promise<Requeue> {
    const { api } = this.hosting;
    const { did } = account.spec;
    const [accountNamespace, later] = [homeNamespace(did), { at: this.hosting.clock.now() + REQUEUE_MS }];
    if (this.accounts.clustersOf(did).length > 0) return undefined;
    if (await this.namespaces.exists(accountNamespace)) {
      const secret = accountSecret(did);
      await secret.patchIf(api, ({ withdrawn }) => !withdrawn, { withdrawn: 'true' });
      if ((await secret.read(api))?.sealed) return later;
      await secret.delete(api);
      if (await secret.read(api)) return later;
      if ((await api.list(Clusters, { namespace: accountNamespace })).items.length > 0) return later;
    }
    await this.meter.erase(did);
    if (!(await this.namespaces.remove(accountNamespace))) return later;
    // node-market has not yet withdrawn the operator's endorsement of this account.
    if (account.status.associated) return undefined;
    await keepRestrictions(api, account);
    await removeFinalizer(api, Accounts, account);
    return undefined;
  }

  /** Moves the admission, suspension and quotas that were saved from a deleted Account to a new one, also after a crash. */
  private async transferRestrictions(kept: Account, account: Account | undefined): Promise<undefined> {
    if (account) await this.hosting.api.delete(Accounts, kept.metadata);
    else await this.changes.open(kept.spec.did);
  }
}
