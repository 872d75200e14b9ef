import { isNodeReady, Nodes, WorkQueue, type KubeClient, type Revisit } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer, Tenants } from '@ebbtide/hosting';
import { isDeleting, isInService, NodeClaims, type NodeClaim } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Rentals } from '../infra/rentals';
import { NodeMarketSettings } from '../settings';
import { ClaimStatuses } from './claim-statuses';
import { nextStep, type Observed } from './next-step';
import { cordonIfEmpty, removeNode } from './node-removal';

/** Observes each claim, and takes its next step. */
@Injectable()
export class ClaimLifecycle implements OnApplicationBootstrap {
  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly rentals: Rentals,
    private readonly statuses: ClaimStatuses,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const queue = new WorkQueue('claims', this.log, (uid) => this.reconcile(uid));
    const addAll = (clusterId: string, name?: string): void => {
      for (const { metadata } of this.hosting.claimsOf(clusterId))
        if ((name ?? metadata.name) === metadata.name) queue.add(metadata.uid);
    };
    this.hosting.claims.onChange(({ metadata }) => queue.add(metadata.uid));
    this.hosting.clusters.onChange(({ spec }) => addAll(spec.id));
    this.rentals.contracts.onChange(({ spec }) => queue.add(spec.claim.uid));
    this.rentals.infras.onChange((infra, { previous }) => {
      for (const { claimUid } of (previous ?? infra).spec.entries) queue.add(claimUid);
    });
    this.tenants.onConnect((tenant) => {
      tenant.watch(Nodes).onChange(({ metadata }) => addAll(tenant.clusterId, metadata?.name));
      addAll(tenant.clusterId);
    });
  }

  private async reconcile(uid: string): Promise<Revisit> {
    const claim = this.hosting.claim(uid);
    if (!claim) return;
    const step = nextStep(claim, await this.observe(claim));
    switch (step.do) {
      case 'record':
        await this.statuses.write(claim, step.status);
        return step.until ? { at: step.until } : undefined;
      case 'drain': {
        // A guest that never joined has no Node, so the tenant need not be asked.
        const empty = !claim.status.key || (await cordonIfEmpty(this.tenantApi(claim), claim.metadata.name));
        await this.statuses.write(
          claim,
          empty ? { ...claim.status, teardown: 'Started' } : { ...claim.status, phase: 'Running' },
        );
        return;
      }
      case 'remove-node':
        if (claim.status.key) await removeNode(this.tenantApi(claim), claim.metadata.name);
        return void (await this.statuses.write(claim, step.then));
      case 'delete':
        return void (await this.hosting.api.delete(NodeClaims, claim.metadata));
      case 'let-go':
        return void (await removeFinalizer(this.hosting.api, NodeClaims, claim));
      case 'wait':
        return;
    }
  }

  private async observe({ metadata, spec }: NodeClaim): Promise<Observed> {
    const cluster = await this.hosting.confirmCluster(spec.cluster);
    return {
      cluster: !cluster || isDeleting(cluster) ? 'going' : isInService(cluster) ? 'in-service' : 'off',
      contract: this.rentals.contractOf(metadata.uid),
      rented: this.rentals.has(spec.cluster.id, metadata.uid),
      nodeReady: isNodeReady(this.tenants.get(spec.cluster.id)?.watch(Nodes).get(metadata.name)),
      bootTimeoutMs: this.settings.bootTimeoutMs,
      now: Date.now(),
    };
  }

  private tenantApi({ spec }: NodeClaim): KubeClient {
    const tenant = this.tenants.get(spec.cluster.id);
    if (!tenant) throw new Error("The cluster's control plane is not running.");
    return tenant.api;
  }
}
