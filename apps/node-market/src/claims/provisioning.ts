import { Nodes } from '@ebbtide/controller-kit';
import { Turns } from '@ebbtide/host';
import { FINALIZER, Hosting, Tenants } from '@ebbtide/hosting';
import {
  EbbtideError,
  isHeld,
  isInService,
  isLive,
  LABELS,
  lastSequence,
  MAX_NODES_LIMIT,
  NodeClaims,
  refOf,
  type Cluster,
  type ProvisionReply,
  type ProvisionRequest,
  type ReleaseReply,
  type ReleaseRequest,
  type Shape,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { NodeMarketSettings } from '../settings';
import { provisionBackoff } from './backoff';
import { ClaimStatuses } from './claim-statuses';
import { freeAddresses, freeName } from './numbering';

/** Records that a node is wanted, or no longer is. Neither waits for a machine. */
@Injectable()
export class Provisioning {
  private readonly turns = new Turns();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly statuses: ClaimStatuses,
  ) {}

  async provision({ cluster: ref, after, shapes: names, reason }: ProvisionRequest): Promise<ProvisionReply> {
    const shapes = names.map((name) => this.shapeNamed(name));
    return this.turns.take(ref.id, async () => {
      const cluster = await this.hosting.confirmCluster(ref);
      if (!cluster)
        throw new EbbtideError(
          'not-found',
          `cluster must exist: there is no ${ref.namespace}/${ref.name} with id ${ref.id}.`,
        );
      if (!isInService(cluster))
        throw new EbbtideError('conflict', `Cluster ${ref.name} is off or being deleted.`);
      const claims = this.hosting.claimsOf(ref.id);
      if (lastSequence(claims) !== after) return { outcome: 'stale', claims: [] };
      const notBefore = provisionBackoff(claims)?.notBefore ?? 0;
      if (notBefore > Date.now())
        return { outcome: 'backing-off', claims: [], retryAt: new Date(notBefore).toISOString() };
      if (claims.filter(isLive).length + shapes.length > MAX_NODES_LIMIT) {
        throw new EbbtideError(
          'conflict',
          `shapes must leave the cluster with at most ${MAX_NODES_LIMIT} nodes.`,
        );
      }
      const written: string[] = [];
      for (const shape of shapes) written.push(await this.writeClaim(cluster, shape, reason));
      return { outcome: 'claimed', claims: written };
    });
  }

  async release({ claimUid, reason, force }: ReleaseRequest): Promise<ReleaseReply> {
    const known = this.hosting.claim(claimUid);
    if (!known)
      throw new EbbtideError('not-found', `claimUid must be the uid of a claim: none has ${claimUid}.`);
    const claim = await this.statuses.update(known, (latest) =>
      isHeld(latest)
        ? { ...latest.status, phase: 'Draining', message: reason, teardown: force ? 'Started' : undefined }
        : latest.status,
    );
    return { outcome: isLive(claim) ? 'draining' : 'ended' };
  }

  private shapeNamed(name: string): Shape {
    const { shapes } = this.settings;
    const shape = shapes.find((each) => each.name === name);
    if (shape) return shape;
    const examples = shapes.slice(0, 10).map((each) => each.name);
    throw new EbbtideError(
      'invalid',
      `shapes must name the operator's shapes (${examples.join(', ')}), and ${name} is not one.`,
    );
  }

  private async writeClaim(cluster: Cluster, shape: Shape, reason: string): Promise<string> {
    const ref = refOf(cluster);
    const nodes = this.tenants.get(ref.id)?.watch(Nodes);
    if (!nodes?.current)
      throw new EbbtideError(
        'unavailable',
        `The Nodes of cluster ${ref.name} can't be read, so no name can be chosen.`,
      );
    const claims = this.hosting.claimsOf(ref.id);
    const name = freeName(
      ref.name,
      claims,
      nodes.list().map(({ metadata }) => metadata?.name ?? ''),
    );
    const created = await this.hosting.api.create(NodeClaims, {
      metadata: {
        namespace: ref.namespace,
        name,
        labels: { [LABELS.clusterId]: ref.id },
        finalizers: [FINALIZER],
      },
      spec: {
        cluster: ref,
        account: cluster.spec.account,
        sequence: lastSequence(claims) + 1,
        shape,
        ...freeAddresses(claims),
        reason,
      },
    });
    this.hosting.claims.observe(created);
    return name;
  }
}
