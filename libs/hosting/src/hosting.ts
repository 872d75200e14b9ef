import { Clock } from '@ebbtide/clock';
import {
  Controller,
  Informer,
  keyOf,
  KubeClient,
  type ControllerSpec,
  type Selection,
} from '@ebbtide/controller-kit';
import {
  Clusters,
  isAsleep,
  isInService,
  NodeClaims,
  rentalUid,
  type Cluster,
  type ClusterRef,
  type Kind,
  type KubeObject,
  type NodeClaim,
} from '@ebbtide/sdk';
import { Health, Leadership, Log, ServiceSettings } from '@ebbtide/service';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import type { ClusterController, ClusterRequest, Owner } from './cluster-controller';

/**
 * A client and informers for the hosting cluster. Providers create their informers in their constructors, and all
 * informers have synced before any controller starts.
 */
@Injectable()
export class Hosting implements OnModuleInit {
  /** The operator's namespace. */
  readonly namespace: string;
  readonly clusters: Informer<Cluster>;
  readonly nodeClaims: Informer<NodeClaim>;
  /** All NodeClaims of the cluster with this id, including those that have ended. */
  readonly nodeClaimsOf: (clusterId: string) => NodeClaim[];
  /** True if `EBBTIDE_JOIN` is empty. The process must then not start, stop, rent, release or write anything. */
  readonly observeOnly: boolean;
  private readonly join: ServiceSettings['join'];
  /** The clusters for which the observe-only message has already been logged. */
  private readonly observed = new Set<string>();
  private readonly informers: Pick<Informer<KubeObject>, 'synced' | 'failure'>[] = [];
  private readonly clustersById: (id: string) => Cluster[];
  private readonly claimsByUid: (uid: string) => NodeClaim[];
  private readonly claimsByRental: (uid: string) => NodeClaim[];

  constructor(
    settings: ServiceSettings,
    readonly api: KubeClient,
    readonly leadership: Leadership,
    health: Health,
    private readonly log: Log,
    readonly clock: Clock,
  ) {
    health.depend('hosting-cluster', () => this.informers.find(({ failure }) => failure)?.failure);
    this.namespace = settings.namespace;
    this.join = settings.join;
    this.observeOnly = settings.join === 'none';
    this.clusters = this.watch(Clusters);
    this.nodeClaims = this.watch(NodeClaims);
    this.clustersById = this.clusters.index(({ spec }) => spec.id);
    this.nodeClaimsOf = this.nodeClaims.index(({ spec }) => spec.cluster.id);
    this.claimsByUid = this.nodeClaims.index(({ metadata }) => metadata.uid);
    this.claimsByRental = this.nodeClaims.index(rentalUid);
  }

  async onModuleInit(): Promise<void> {
    await Promise.all(this.informers.map(({ synced }) => synced));
  }

  watch<T extends KubeObject>(kind: Kind<T>, selection?: Selection): Informer<T> {
    const informer = new Informer(this.api, kind, this.log, this.clock, selection);
    this.informers.push(informer);
    return informer;
  }

  /** Whether this process manages the cluster. For an unknown cluster, true only if it manages all clusters. */
  manages(cluster: Owner | undefined): boolean {
    const { join } = this;
    if (typeof join === 'string') return join === 'all';
    return join.namespace === cluster?.namespace && join.name === (cluster.name ?? join.name);
  }

  /**
   * Declares, in a constructor, a controller that acts on clusters. The informers also cache the clusters that this
   * process does not manage, so that those never look deleted.
   */
  controller(spec: ControllerSpec<ClusterRequest>): ClusterController {
    return this.leadership.controller({ ...spec, keyOf: ({ key, cluster }) => this.admits(cluster) && key });
  }

  /** Starts a controller that runs whether or not this replica leads, because it acts on the replica's own state. */
  onEveryReplica(spec: ControllerSpec): Controller {
    return new Controller(spec, this.log, this.clock).start();
  }

  private admits(owner: Owner | undefined): boolean {
    if (this.observeOnly && owner?.name && !this.observed.has(keyOf(owner))) {
      this.observed.add(keyOf(owner));
      this.log.info({ cluster: keyOf(owner) }, 'A cluster is only observed');
    }
    return this.manages(owner);
  }

  /** Calls the handler for each awake cluster that this process manages, and then whenever one starts or wakes. */
  onStart(handler: (cluster: Cluster) => void): void {
    const isUp = (cluster: Cluster | undefined): boolean =>
      !!cluster && isInService(cluster) && !isAsleep(cluster);
    this.clusters.onChange((cluster, { previous, deleted }) => {
      if (!deleted && isUp(cluster) && !isUp(previous) && this.manages(cluster.metadata)) handler(cluster);
    });
  }

  cluster(id: string): Cluster | undefined {
    return this.clustersById(id)[0];
  }

  /** Finds a NodeClaim by its own uid, or by the uid of the deleted NodeClaim whose node it adopted. */
  nodeClaim(uid: string): NodeClaim | undefined {
    return this.claimsByUid(uid)[0] ?? this.claimsByRental(uid)[0];
  }

  /** Undefined only if the API server confirms that the cluster is gone, since the informer's cache may be stale. */
  async confirmCluster(ref: ClusterRef): Promise<Cluster | undefined> {
    const cached = this.clusters.get(keyOf(ref));
    return cached?.spec.id === ref.id ? cached : this.readCluster(ref);
  }

  /** Reads the cluster from the API server, bypassing the cache. */
  async readCluster(ref: ClusterRef): Promise<Cluster | undefined> {
    const cluster = await this.api.get(Clusters, ref);
    return cluster?.spec.id === ref.id ? cluster : undefined;
  }
}
