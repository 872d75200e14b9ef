import { keyOf, Nodes, type KubeClient, type Revisit } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer, Tenants } from '@ebbtide/hosting';
import {
  isDeleting,
  isInService,
  messageOf,
  NodeClaims,
  rentalUid,
  type Cluster,
  type NodeClaim,
} from '@ebbtide/sdk';
import { traced, traceOf, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { SignInStates } from '../accounts/sign-in-states';
import { Rentals } from '../infra/rentals';
import { NodeMarketSettings } from '../settings';
import { afterDrain, isOverdue } from './after-drain';
import { ClaimStatuses } from './claim-statuses';
import { drain, keep, type DrainResult } from './drain';
import { hasJoined, nextStep, type Observed } from './next-step';
import { removeNode } from './node-removal';
import { NodeViews } from './node-views';

/** Observes each claim, and takes its next step. */
@Injectable()
export class ClaimLifecycle implements OnLeading {
  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly rentals: Rentals,
    private readonly signIns: SignInStates,
    private readonly nodes: NodeViews,
    private readonly statuses: ClaimStatuses,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('claims', async (uid) => {
      const claim = this.hosting.claim(uid);
      return claim && traced(traceOf(claim), async () => this.act(claim, await this.observe(claim)));
    });
    const add = (claim: NodeClaim): void => queue.add(rentalUid(claim), claim.spec.cluster);
    const addAll = (clusterId: string): void => this.hosting.claimsOf(clusterId).forEach(add);
    this.hosting.claims.onChange(add);
    const standing = (cluster: Cluster): string => `${isInService(cluster)} ${isDeleting(cluster)}`;
    this.hosting.clusters.onChange((cluster, { previous, deleted }) => {
      if (!previous || deleted || standing(previous) !== standing(cluster)) addAll(cluster.spec.id);
    });
    const claimsIn = this.hosting.claims.index(({ metadata }) => metadata.namespace);
    this.signIns.secrets.onChange(({ metadata, data }) => {
      if (data?.['withdrawn']) claimsIn(metadata?.namespace ?? '').forEach(add);
    });
    this.rentals.contracts.onChange(({ spec }) => queue.add(spec.claim.uid, spec.cluster));
    this.rentals.infras.onChange((infra, { previous, deleted }) => {
      const kept = new Set(
        deleted || isDeleting(infra) ? [] : infra.spec.entries.map(({ claimUid }) => claimUid),
      );
      for (const { claimUid } of previous?.spec.entries ?? [])
        if (!kept.has(claimUid)) queue.add(claimUid, infra.spec.cluster);
    });
    this.tenants.onConnect((tenant) => {
      tenant.watch(Nodes).onChange(({ metadata }) => {
        const claim = this.hosting.claims.get(
          keyOf({ namespace: tenant.cluster.namespace, name: metadata?.name }),
        );
        if (claim?.spec.cluster.id === tenant.clusterId) add(claim);
      });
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
      case 'drain':
        return this.drain(claim);
      case 'remove-node':
        if (hasJoined(claim)) await removeNode(this.tenantApi(claim), name);
        return void (await this.statuses.write(claim, step.then));
      case 'delete':
        return void (await this.hosting.api.delete(NodeClaims, claim.metadata));
      case 'let-go':
        return void (await removeFinalizer(this.hosting.api, NodeClaims, claim));
    }
  }

  private async drain(claim: NodeClaim): Promise<Revisit> {
    const { name } = claim.metadata;
    const asked = claim.status.drain ?? { mode: 'IfEmpty', since: new Date().toISOString() };
    const failed = (error: unknown): DrainResult => {
      if (!isOverdue(claim, Date.now())) throw error;
      return { is: 'kept', reason: `Its drain kept failing: ${messageOf(error).slice(0, 300)}` };
    };
    // A guest that never joined has no Node, so the tenant need not be asked.
    const result: DrainResult = hasJoined(claim)
      ? await drain(this.tenantApi(claim), name, asked).catch(failed)
      : { is: 'empty' };
    const { status, until } = afterDrain(claim, result, Date.now());
    if (status.phase === 'Running') await keep(this.tenantApi(claim), name);
    await this.statuses.write(claim, status);
    return until ? { at: until } : undefined;
  }

  private async observe(claim: NodeClaim): Promise<Observed> {
    const { spec } = claim;
    const { bootTimeoutMs, joinGraceMs, lossGraceMs, releaseTimeoutMs } = this.settings;
    const cluster = await this.hosting.confirmCluster(spec.cluster);
    const withdrawn = this.signIns.of(spec.account)?.withdrawn
      ? 'Its owner withdrew the authorisation.'
      : undefined;
    return {
      barred: cluster?.spec.suspended ? 'Its owner was suspended.' : withdrawn,
      cluster: !cluster || isDeleting(cluster) ? 'going' : isInService(cluster) ? 'in-service' : 'off',
      contract: this.rentals.contractOf(rentalUid(claim)),
      rented: this.rentals.has(spec.cluster.id, rentalUid(claim)),
      node: this.nodes.watched(claim),
      bootTimeoutMs,
      joinGraceMs,
      lossGraceMs,
      releaseTimeoutMs,
      now: Date.now(),
    };
  }

  private tenantApi({ spec }: NodeClaim): KubeClient {
    return this.tenants.require(spec.cluster.id).api;
  }
}
