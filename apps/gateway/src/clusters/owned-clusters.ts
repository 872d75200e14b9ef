import { randomBytes } from 'node:crypto';
import { isConflict, renderKubeconfig } from '@ebbtide/controller-kit';
import { FINALIZER, Hosting } from '@ebbtide/hosting';
import {
  Bus,
  clusterPath,
  Clusters,
  EbbtideError,
  homeNamespace,
  isDeleting,
  LABELS,
  NodeClaims,
  refOf,
  type Cluster,
  type ClusterSpec,
  type CreateClusterRequest,
  type Explanation,
  type KubeconfigReply,
  type KubeObject,
  type NodeClaim,
  type ScalingChange,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Tokens } from '../keys/tokens';
import { GatewaySettings } from '../settings';

const OWNER_GRANT = 'owner';

/** What an account can do with its own clusters. It is confined to its home, so it can't name another's. */
@Injectable()
export class OwnedClusters {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly tokens: Tokens,
    private readonly bus: Bus,
  ) {}

  async create(account: string, { name, ...scaling }: CreateClusterRequest): Promise<Cluster> {
    const spec: ClusterSpec = {
      id: randomId(),
      account,
      store: this.settings.storeEndpoint,
      running: true,
      scaling,
      grants: [{ name: OWNER_GRANT, id: randomId(), role: 'admin' }],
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

  async setScaling(account: string, name: string, scaling: ScalingChange): Promise<Cluster> {
    const cluster = await this.get(account, name);
    if (isDeleting(cluster)) throw new EbbtideError('conflict', `Cluster ${name} is being deleted.`);
    const changed = await this.hosting.api.patch(Clusters, cluster.metadata, { spec: { scaling } });
    return shown(this.hosting.clusters.observe(changed));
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
