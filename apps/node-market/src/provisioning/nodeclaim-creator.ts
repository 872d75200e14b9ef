import { KeyedMutex } from '@ebbtide/concurrency';
import { FINALIZER, Hosting } from '@ebbtide/hosting';
import {
  ANNOTATIONS,
  LABELS,
  lastSequence,
  NodeClaims,
  type NodeClaim,
  type NodeClaimSpec,
} from '@ebbtide/sdk';
import { currentTrace, newTrace } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';

/** The only creator of NodeClaims. Callers must hold `clusterMutex` for the cluster's id. */
@Injectable()
export class NodeClaimCreator {
  readonly clusterMutex = new KeyedMutex();

  constructor(private readonly hosting: Hosting) {}

  async create(name: string, spec: Omit<NodeClaimSpec, 'sequence'>): Promise<NodeClaim> {
    const { namespace, id } = spec.cluster;
    const created = await this.hosting.api.create(NodeClaims, {
      metadata: {
        namespace,
        name,
        labels: { [LABELS.clusterId]: id },
        annotations: { [ANNOTATIONS.trace]: currentTrace() ?? newTrace() },
        finalizers: [FINALIZER],
      },
      spec: { ...spec, sequence: lastSequence(this.hosting.nodeClaimsOf(id)) + 1 },
    });
    return this.hosting.nodeClaims.observe(created);
  }
}
