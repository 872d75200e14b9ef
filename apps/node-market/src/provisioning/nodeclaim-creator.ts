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
import { LRUCache } from 'lru-cache';

/** How long a create that got no answer may still take effect. */
const UNCONFIRMED_MS = 60_000;

interface Draft {
  metadata: { name: string };
  spec: NodeClaimSpec;
}

/** The only creator of NodeClaims. Callers must hold `clusterMutex` for the cluster's id. */
@Injectable()
export class NodeClaimCreator {
  readonly clusterMutex = new KeyedMutex();
  /** By cluster id: its last create, if that failed. */
  private readonly unconfirmed = new LRUCache<string, Draft>({ max: 10_000, ttl: UNCONFIRMED_MS });

  constructor(private readonly hosting: Hosting) {}

  async create(name: string, spec: Omit<NodeClaimSpec, 'sequence'>): Promise<NodeClaim> {
    const { namespace, id } = spec.cluster;
    const draft = {
      metadata: {
        namespace,
        name,
        labels: { [LABELS.clusterId]: id },
        annotations: { [ANNOTATIONS.trace]: currentTrace() ?? newTrace() },
        finalizers: [FINALIZER],
      },
      spec: { ...spec, sequence: lastSequence(this.hosting.nodeClaimsOf(id)) + 1 },
    };
    const created = await this.hosting.api.create(NodeClaims, draft).catch((error: unknown) => {
      this.unconfirmed.set(id, draft);
      throw error;
    });
    return this.hosting.nodeClaims.observe(created);
  }

  /**
   * The NodeClaims that may still appear in the account's other clusters, although their creation failed. A cluster's
   * own is left out, because its next attempt uses the same name.
   */
  unconfirmedBeside({ account, id }: { account: string; id: string }): Draft[] {
    return [...this.unconfirmed.values()].filter(
      ({ spec }) =>
        spec.account === account &&
        spec.cluster.id !== id &&
        lastSequence(this.hosting.nodeClaimsOf(spec.cluster.id)) < spec.sequence,
    );
  }
}
