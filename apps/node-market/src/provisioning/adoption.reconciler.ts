import { Nodes, watch } from '@ebbtide/controller-kit';
import { Hosting, Tenants, type ClusterRequest } from '@ebbtide/hosting';
import {
  ComputeContracts,
  isInService,
  NodeClaims,
  providerId,
  rentalUid,
  type ComputeContract,
  type NodeClaimSpec,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../rentals/rentals';
import { NodeClaimCreator } from './nodeclaim-creator';

/**
 * Handles each contract whose NodeClaim no longer exists. If its guest has joined, a new NodeClaim adopts the node.
 * Otherwise the contract is deleted, which releases the guest.
 */
@Injectable()
export class AdoptionReconciler {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly rentals: Rentals,
    private readonly creator: NodeClaimCreator,
    private readonly log: Log,
  ) {
    const ifOrphaned = (uid: string): ClusterRequest | undefined => {
      const orphan = rentals.orphan(uid);
      return orphan && { key: uid, cluster: orphan.spec.cluster };
    };
    hosting.controller({
      name: 'orphans',
      for: watch(rentals.contracts, ({ metadata }) => ifOrphaned(metadata.name)),
      watches: [watch(hosting.nodeClaims, (claim, { deleted }) => deleted && ifOrphaned(rentalUid(claim)))],
      reconcile: async (uid) => {
        const clusterId = rentals.contractOf(uid)?.spec.cluster.id;
        return clusterId ? creator.clusterMutex.run(clusterId, () => this.reconcile(uid)) : undefined;
      },
    });
  }

  private async reconcile(uid: string): Promise<undefined> {
    const contract = this.rentals.orphan(uid);
    if (!contract) return;
    const { cluster, claim } = contract.spec;
    const sameName = await this.hosting.api.get(NodeClaims, {
      namespace: cluster.namespace,
      name: claim.name,
    });
    if (sameName && rentalUid(sameName) === uid) return;
    const spec = sameName ? undefined : await this.adoptable(contract);
    this.log.info(
      { cluster, claim: claim.name, adopted: spec !== undefined },
      'Found a contract whose NodeClaim no longer exists',
    );
    if (spec)
      await this.creator.create(claim.name, {
        ...spec,
        adopts: uid,
        reason: 'It adopted a running node whose NodeClaim no longer existed.',
      });
    else await this.hosting.api.delete(ComputeContracts, contract.metadata);
  }

  /**
   * The Node is used only as evidence that the guest joined. The spec comes from the contract, which the tenant can't
   * edit.
   */
  private async adoptable({
    spec: { cluster: ref, claim },
    status,
  }: ComputeContract): Promise<NodeClaimSpec | undefined> {
    const cluster = await this.hosting.confirmCluster(ref);
    if (!cluster || !isInService(cluster) || status.phase !== 'Active') return undefined;
    const node = await this.tenants.require(ref.id).api.get(Nodes, { name: claim.name });
    return node?.spec?.providerID === providerId(ref.id, claim.uid) ? claim.spec : undefined;
  }
}
