import { OwnedClusters } from '@ebbtide/clusters';
import { Hosting } from '@ebbtide/hosting';
import type { Cluster, ClusterDeclaration, ClusterSpec, NarrowToken } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { admitNewCluster } from '../accounts/token-scope';
import { lifetimeAfter, lifetimeOf } from './lifetime';

/** Creates clusters, within the scope of the caller's token. */
@Injectable()
export class ClusterCreation {
  constructor(
    private readonly clusters: OwnedClusters,
    private readonly hosting: Hosting,
  ) {}

  /** Checks the request without reading or writing anything, and returns the cluster's lifetime and extra grants. */
  admit(request: ClusterDeclaration, token: NarrowToken | undefined): Partial<ClusterSpec> {
    const now = this.hosting.clock.now();
    const lifetime = lifetimeAfter(request.name, {}, request, now);
    const grants = admitNewCluster(token, request.name, lifetimeOf(lifetime), now);
    return { ...lifetime, grants, version: this.clusters.offeredVersion(request.version) };
  }

  async create(
    account: string,
    request: ClusterDeclaration,
    token: NarrowToken | undefined,
  ): Promise<Cluster> {
    const { running = true, ttl, protected: protect, ...settings } = request;
    const admitted = this.admit({ ...settings, ttl, protected: protect }, token);
    return this.clusters.create(account, settings, { ...admitted, running });
  }
}
