import { Nodes } from '@ebbtide/controller-kit';
import { Hosting, Tenants } from '@ebbtide/hosting';
import {
  ComputeContracts,
  isInService,
  NodeClaims,
  providerId,
  rentalUid,
  type ComputeContract,
  type NodeClaimSpec,
} from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../infra/rentals';
import { ClaimWriter } from './claim-writer';

/** Settles each contract whose claim has vanished: a node that joined gets a claim again, and any other guest ends. */
@Injectable()
export class Adoption implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly rentals: Rentals,
    private readonly writer: ClaimWriter,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('orphans', async (uid) => {
      const clusterId = this.rentals.contractOf(uid)?.spec.cluster.id;
      return clusterId ? this.writer.turns.run(clusterId, () => this.settle(uid)) : undefined;
    });
    const add = (uid: string): void => {
      const orphan = this.rentals.orphan(uid);
      if (orphan) queue.add(uid, orphan.spec.cluster);
    };
    this.rentals.contracts.onChange(({ metadata }) => add(metadata.name));
    this.hosting.claims.onChange((claim, { deleted }) => deleted && add(rentalUid(claim)));
  }

  private async settle(uid: string): Promise<undefined> {
    const contract = this.rentals.orphan(uid);
    if (!contract) return;
    const { cluster, claim } = contract.spec;
    const namesake = await this.hosting.api.get(NodeClaims, {
      namespace: cluster.namespace,
      name: claim.name,
    });
    if (namesake && rentalUid(namesake) === uid) return;
    const spec = namesake ? undefined : await this.adoptable(contract);
    this.log.info(
      { cluster, claim: claim.name, adopted: spec !== undefined },
      'A contract had lost its claim',
    );
    if (spec)
      await this.writer.write(claim.name, {
        ...spec,
        adopts: uid,
        reason: 'Its claim had vanished, and its node was adopted.',
      });
    else await this.hosting.api.delete(ComputeContracts, contract.metadata);
  }

  /** The Node only says that the guest joined. All else comes from the contract, which the tenant can't write. */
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
