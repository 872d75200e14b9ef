import { KeyedMutex } from '@ebbtide/concurrency';
import { isConflict } from '@ebbtide/controller-kit';
import { FINALIZER, Hosting } from '@ebbtide/hosting';
import {
  Clusters,
  EbbtideError,
  homeNamespace,
  isDeleting,
  isProtected,
  LABELS,
  minorIn,
  NodeClaims,
  OWNER_GRANT,
  protectionError,
  splitOwnerSettings,
  type Cluster,
  type ClusterSpec,
  type CreateClusterRequest,
  type KubeObject,
  type NodeClaim,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { retryOnConflict } from './conflicts';
import { Versions } from './versions';
import { ClusterReservations } from './cluster-reservations';
import { ClusterSettings } from './settings';
import { randomId } from './random-id';
import { notOffered } from './version-change';

type GrantChange = (cluster: Cluster, now: number) => ClusterSpec['grants'] | undefined;

/** Reads and changes an account's own clusters. It only uses that account's namespace, so it can't reach another's. */
@Injectable()
export class OwnedClusters {
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly settings: ClusterSettings,
    private readonly hosting: Hosting,
    private readonly versions: Versions,
    private readonly reservations: ClusterReservations,
  ) {}

  /** `more` overrides what the request and the defaults give, and adds grants. Only `more` gives a TTL or protection. */
  async create(
    account: string,
    request: Omit<CreateClusterRequest, 'ttl' | 'protected'>,
    more: Partial<ClusterSpec> = {},
  ): Promise<Cluster> {
    this.requireWritable();
    const [chosen, { name, version: asked, labels, ...scaling }] = splitOwnerSettings(request);
    const version = this.offeredVersion(more.version ?? asked);
    const { podRange, serviceRange, nodeRange } = this.settings;
    const spec: ClusterSpec = {
      id: randomId(),
      account,
      store: this.settings.storeEndpoint,
      running: true,
      network: { pods: podRange, services: serviceRange, nodes: nodeRange },
      ...chosen,
      scaling,
      ...more,
      grants: [{ name: OWNER_GRANT, id: randomId(), role: 'admin' }, ...(more.grants ?? [])],
      version,
    };
    const metadata = {
      namespace: homeNamespace(account),
      name,
      labels: { ...labels, [LABELS.clusterId]: spec.id },
      finalizers: [FINALIZER],
    };
    const write = (): Promise<Cluster> =>
      this.hosting.api.create(Clusters, { metadata, spec }).catch((error: unknown) => {
        throw isConflict(error) ? nameTaken(name) : error;
      });
    const created = await this.reservations.withReservation(account, spec.id, write);
    return withoutManagedFields(this.hosting.clusters.observe(created));
  }

  /** The version that a new cluster gets. It throws if the installation does not offer it. */
  offeredVersion(asked: string = this.versions.newest()): string {
    const version = minorIn(asked);
    if (!this.versions.offered().includes(version)) throw notOffered(version, this.versions.offered());
    return version;
  }

  async list(account: string): Promise<Cluster[]> {
    const { items } = await this.hosting.api.list(Clusters, { namespace: homeNamespace(account) });
    return items.map(withoutManagedFields);
  }

  async get(account: string, name: string): Promise<Cluster> {
    const cluster = await this.hosting.api.get(Clusters, { namespace: homeNamespace(account), name });
    if (!cluster) throw new EbbtideError('not-found', `You have no cluster ${name}.`);
    return withoutManagedFields(cluster);
  }

  /**
   * Merges the patch that `patchFor` returns, if any, into the spec or the status. After a conflict, the cluster is
   * read again and `patchFor` is called again.
   */
  change(
    account: string,
    name: string,
    patchFor: (cluster: Cluster) => object | undefined,
    part: 'spec' | 'status' = 'spec',
  ): Promise<Cluster> {
    const wholeFor = (cluster: Cluster): object | undefined => {
      const patch = patchFor(cluster);
      return patch && { [part]: patch };
    };
    return this.patch(account, name, wholeFor, part === 'status' ? part : undefined);
  }

  /** Like `change`, but the patch is of the whole Cluster. */
  patch(
    account: string,
    name: string,
    patchFor: (cluster: Cluster) => { metadata?: object } | undefined,
    subresource?: 'status',
  ): Promise<Cluster> {
    const attempt = async (): Promise<Cluster> => {
      const cluster = await this.get(account, name);
      if (isDeleting(cluster)) throw new EbbtideError('conflict', `Cluster ${name} is being deleted.`);
      const patch = patchFor(cluster);
      // The cache is updated even without a write, so that the API proxy already knows any grant that the caller
      // gets.
      if (!patch) return withoutManagedFields(this.hosting.clusters.observe(cluster));
      this.requireWritable();
      const body = {
        ...patch,
        metadata: { ...patch.metadata, resourceVersion: cluster.metadata.resourceVersion },
      };
      const changed = await this.hosting.api.patch(Clusters, cluster.metadata, body, subresource);
      return withoutManagedFields(this.hosting.clusters.observe(changed));
    };
    return this.mutex.run(`${account}/${name}`, () => retryOnConflict(`cluster ${name}`, attempt));
  }

  /** Replaces the cluster's grants with those that `grantsFor` returns, if it returns any. */
  changeGrants(account: string, name: string, grantsFor: GrantChange): Promise<Cluster> {
    return this.change(account, name, (cluster) => {
      const grants = grantsFor(cluster, this.hosting.clock.now());
      return grants && { grants };
    });
  }

  /** Refuses a protected cluster, also one that is protected at the same moment. With `id`, it deletes no other. */
  delete(account: string, name: string, id?: string): Promise<Cluster> {
    return retryOnConflict(`cluster ${name}`, async () => {
      const cluster = await this.get(account, name);
      id ??= cluster.spec.id;
      if (cluster.spec.id !== id)
        throw new EbbtideError('not-found', `Cluster ${name} is already gone, and a new one has its name.`);
      if (isProtected(cluster)) throw protectionError(cluster);
      this.requireWritable();
      if (!isDeleting(cluster)) await this.hosting.api.deleteUnchanged(Clusters, cluster.metadata);
      return cluster;
    });
  }

  async nodes({ metadata, spec }: Cluster): Promise<NodeClaim[]> {
    const selection = { namespace: metadata.namespace, labelSelector: `${LABELS.clusterId}=${spec.id}` };
    const { items } = await this.hosting.api.list(NodeClaims, selection);
    return items.map(withoutManagedFields).sort((a, b) => a.spec.sequence - b.spec.sequence);
  }

  requireWritable(): void {
    if (!this.hosting.observeOnly) return;
    throw new EbbtideError(
      'unavailable',
      "This service only observes, because its EBBTIDE_JOIN is empty. It can't change clusters.",
    );
  }
}

export function nameTaken(name: string): EbbtideError {
  return new EbbtideError('conflict', `You already have a cluster named ${name}. Choose another name.`);
}

export function withoutManagedFields<T extends KubeObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}
