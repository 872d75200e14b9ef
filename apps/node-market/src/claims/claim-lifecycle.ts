import { Nodes, WorkQueue, type KubeClient, type Revisit } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer, Tenants } from '@ebbtide/hosting';
import { isDeleting, isInService, NodeClaims, type NodeClaim } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Rentals } from '../infra/rentals';
import { NodeMarketSettings } from '../settings';
import { ClaimStatuses } from './claim-statuses';
import { nextStep, type Observed } from './next-step';
import { cordonIfEmpty, removeNode } from './node-removal';
import { NodeViews } from './node-views';

/** Observes each claim, and takes its next step. */
@Injectable()
export class ClaimLifecycle implements OnApplicationBootstrap {
  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly rentals: Rentals,
    private readonly nodes: NodeViews,
    private readonly statuses: ClaimStatuses,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const queue = new WorkQueue('claims', this.log, async (uid) => {
      const claim = this.hosting.claim(uid);
      return claim && this.act(claim, await this.observe(claim));
    });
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
      tenant.watch(Nodes).onCurrent(() => addAll(tenant.clusterId));
    });
  }

  private async act(claim: NodeClaim, observed: Observed): Promise<Revisit> {
    const step = nextStep(claim, observed);
    const { name } = claim.metadata;
    switch (step.do) {
      case 'record':
        await this.statuses.write(claim, step.status);
        return step.until ? { at: step.until } : undefined;
      case 'wait':
        return step.until ? { at: step.until } : undefined;
      case 'check-path':
        return this.act(claim, { ...observed, ...(await this.nodes.checked(claim)), now: Date.now() });
      case 'drain': {
        // A guest that never joined has no Node, so the tenant need not be asked.
        const empty = !claim.status.key || (await cordonIfEmpty(this.tenantApi(claim), name));
        await this.statuses.write(
          claim,
          empty ? { ...claim.status, teardown: 'Started' } : { ...claim.status, phase: 'Running' },
        );
        return;
      }
      case 'remove-node':
        if (claim.status.key) await removeNode(this.tenantApi(claim), name);
        return void (await this.statuses.write(claim, step.then));
      case 'delete':
        return void (await this.hosting.api.delete(NodeClaims, claim.metadata));
      case 'let-go':
        return void (await removeFinalizer(this.hosting.api, NodeClaims, claim));
    }
  }

  private async observe(claim: NodeClaim): Promise<Observed> {
    const { metadata, spec } = claim;
    const { bootTimeoutMs, joinGraceMs, lossGraceMs, releaseTimeoutMs } = this.settings;
    const cluster = await this.hosting.confirmCluster(spec.cluster);
    return {
      cluster: !cluster || isDeleting(cluster) ? 'going' : isInService(cluster) ? 'in-service' : 'off',
      contract: this.rentals.contractOf(metadata.uid),
      rented: this.rentals.has(spec.cluster.id, metadata.uid),
      node: this.nodes.watched(claim),
      bootTimeoutMs,
      joinGraceMs,
      lossGraceMs,
      releaseTimeoutMs,
      now: Date.now(),
    };
  }

  private tenantApi({ spec }: NodeClaim): KubeClient {
    const tenant = this.tenants.get(spec.cluster.id);
    if (!tenant) throw new Error("The cluster's control plane is not running.");
    return tenant.api;
  }
}
