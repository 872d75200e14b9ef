import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isConflict, renderKubeconfig } from '@ebbtide/controller-kit';
import { FINALIZER, Hosting } from '@ebbtide/hosting';
import {
  Bus,
  clusterPath,
  Clusters,
  DEFAULT_VERSION,
  EbbtideError,
  homeNamespace,
  isDeleting,
  KUBERNETES_VERSIONS,
  LABELS,
  minorIn,
  NodeClaims,
  refOf,
  type Cluster,
  type ClusterSpec,
  type CreateClusterRequest,
  type Explanation,
  type KubeconfigReply,
  type KubeObject,
  type NodeClaim,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Tokens } from '../keys/tokens';
import { GatewaySettings } from '../settings';
import { requireOffered } from './version-change';

const OWNER_GRANT = 'owner';
const MAX_ATTEMPTS = 30;
const RETRY_STEP_MS = 20;

/** What an account can do with its own clusters. It is confined to its home, so it can't name another's. */
@Injectable()
export class OwnedClusters {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly tokens: Tokens,
    private readonly bus: Bus,
  ) {}

  /** `more` overrides what the request and the defaults give. */
  async create(
    account: string,
    request: CreateClusterRequest,
    more: Partial<ClusterSpec> = {},
  ): Promise<Cluster> {
    const { name, version: asked, sleepAfter, backups, ...scaling } = request;
    const version = minorIn(more.version ?? asked ?? DEFAULT_VERSION);
    requireOffered(version, KUBERNETES_VERSIONS);
    const spec: ClusterSpec = {
      id: randomId(),
      account,
      store: this.settings.storeEndpoint,
      running: true,
      sleepAfter,
      backups,
      scaling,
      grants: [{ name: OWNER_GRANT, id: randomId(), role: 'admin' }],
      ...more,
      version,
    };
    const metadata = {
      namespace: homeNamespace(account),
      name,
      labels: { [LABELS.clusterId]: spec.id },
      finalizers: [FINALIZER],
    };
    const created = await this.hosting.api.create(Clusters, { metadata, spec }).catch((error: unknown) => {
      throw isConflict(error)
        ? new EbbtideError('conflict', `name must be new: you have a cluster ${name} already.`)
        : error;
    });
    return shown(this.hosting.clusters.observe(created));
  }

  async list(account: string): Promise<Cluster[]> {
    return (await this.hosting.api.list(Clusters, { namespace: homeNamespace(account) })).items.map(shown);
  }

  async get(account: string, name: string): Promise<Cluster> {
    const cluster = await this.hosting.api.get(Clusters, { namespace: homeNamespace(account), name });
    if (!cluster) throw new EbbtideError('not-found', `You have no cluster ${name}.`);
    return shown(cluster);
  }

  /**
   * Merges what `patchFor` returns into the spec or the status, unless that is undefined. If someone else
   * writes in between, the cluster is read and `patchFor` is asked again.
   */
  async change(
    account: string,
    name: string,
    patchFor: (cluster: Cluster) => object | undefined,
    part: 'spec' | 'status' = 'spec',
  ): Promise<Cluster> {
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const cluster = await this.get(account, name);
      if (isDeleting(cluster)) throw new EbbtideError('conflict', `Cluster ${name} is being deleted.`);
      const patch = patchFor(cluster);
      if (!patch) return cluster;
      const body = { metadata: { resourceVersion: cluster.metadata.resourceVersion }, [part]: patch };
      try {
        const subresource = part === 'status' ? part : undefined;
        const changed = await this.hosting.api.patch(Clusters, cluster.metadata, body, subresource);
        return shown(this.hosting.clusters.observe(changed));
      } catch (error) {
        if (!isConflict(error)) throw error;
        await sleep(Math.random() * attempt * RETRY_STEP_MS);
      }
    }
    throw new EbbtideError('unavailable', `Others keep changing cluster ${name}. Try again.`);
  }

  async explain(account: string, name: string): Promise<Explanation> {
    const cluster = refOf(await this.get(account, name));
    return (await this.bus.send('ebb.v1.scaler.explain', { cluster })).explanation;
  }

  async delete(account: string, name: string): Promise<Cluster> {
    const cluster = await this.get(account, name);
    await this.hosting.api.delete(Clusters, cluster.metadata);
    return cluster;
  }

  async kubeconfig(account: string, name: string): Promise<KubeconfigReply> {
    const cluster = await this.get(account, name);
    const grant = cluster.spec.grants.find((each) => each.name === OWNER_GRANT);
    if (isDeleting(cluster)) throw new EbbtideError('conflict', `Cluster ${name} is being deleted.`);
    if (!grant) throw new EbbtideError('conflict', `Cluster ${name} has no grant ${OWNER_GRANT}.`);
    const token = await this.tokens.forGrant({ clusterId: cluster.spec.id, grantId: grant.id });
    const server = this.settings.publicUrl + clusterPath(account, name);
    return { kubeconfig: renderKubeconfig(name, { server, ca: this.settings.tlsCa, token }) };
  }

  async nodes(account: string, name: string): Promise<NodeClaim[]> {
    const { metadata, spec } = await this.get(account, name);
    const selection = { namespace: metadata.namespace, labelSelector: `${LABELS.clusterId}=${spec.id}` };
    const { items } = await this.hosting.api.list(NodeClaims, selection);
    return items.map(shown).sort((a, b) => a.spec.sequence - b.spec.sequence);
  }
}

function randomId(): string {
  return randomBytes(10).toString('hex');
}

function shown<T extends KubeObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}
