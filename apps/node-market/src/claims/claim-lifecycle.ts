import { KeyedMutex } from '@ebbtide/concurrency';
import { keyOf, Nodes, type KubeClient, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer, Tenants } from '@ebbtide/hosting';
import {
  expiryOf,
  isDeleting,
  isInService,
  messageOf,
  NodeClaims,
  rentalUid,
  type Cluster,
  type NodeClaim,
  type NodeClaimStatus,
} from '@ebbtide/sdk';
import { Log, traced, traceOf, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { SignInStates } from '../accounts/sign-in-states';
import { Rentals } from '../infra/rentals';
import { NodeMarketSettings } from '../settings';
import { afterDrain, isOverdue } from './after-drain';
import { ClaimStatuses } from './claim-statuses';
import { cordon, uncordon } from './cordon';
import { drain, keep, type Drain, type DrainResult } from './drain';
import { ifRefused } from './eviction';
import { hasJoined, nextStep, type NextStep, type Observed } from './next-step';
import { markPodsOn, removeNode } from './node-removal';
import { NodeViews } from './node-views';
import { disruptionOf, isDue } from './replacement';

/** Observes each claim, and takes its next step. */
@Injectable()
export class ClaimLifecycle implements OnLeading {
  /** By cluster. Two drains at once could each use all of a Deployment's surge. */
  private readonly evictions = new KeyedMutex();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly rentals: Rentals,
    private readonly signIns: SignInStates,
    private readonly nodes: NodeViews,
    private readonly statuses: ClaimStatuses,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    this.tenants.resumeRecreatingPods();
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

  private async act(
    claim: NodeClaim,
    observed: Observed,
    step: NextStep = nextStep(claim, observed),
  ): Promise<Requeue> {
    const { name } = claim.metadata;
    switch (step.do) {
      case 'record':
        await this.record(claim, step.status, observed);
        return step.until ? { at: step.until } : undefined;
      case 'wait':
        return step.until ? { at: step.until } : undefined;
      case 'check-path':
        return this.act(claim, { ...observed, ...(await this.nodes.checked(claim)), now: Date.now() });
      case 'cordon':
        await this.cordon(claim).catch(ifRefused);
        return this.act(claim, observed, step.then);
      case 'uncordon':
        await uncordon(this.tenantApi(claim), name).catch(ifRefused);
        return this.act(claim, observed, step.then);
      case 'drain':
        return this.drain(claim, observed);
      case 'remove-node':
        if (hasJoined(claim)) await removeNode(this.tenantApi(claim), name, disruptionOf(claim));
        return void (await this.statuses.write(claim, step.then));
      case 'delete':
        return void (await this.hosting.api.delete(NodeClaims, claim.metadata));
      case 'let-go':
        return void (await removeFinalizer(this.hosting.api, NodeClaims, claim));
    }
  }

  private async cordon(claim: NodeClaim): Promise<void> {
    const api = this.tenantApi(claim);
    const node = await api.get(Nodes, { name: claim.metadata.name });
    if (node) await cordon(api, node);
  }

  /** The pods that a teardown will end are marked first. If that fails it goes on, and they are when the Node is removed. */
  private async record(
    claim: NodeClaim,
    status: NodeClaimStatus,
    { cluster, node }: Observed,
  ): Promise<void> {
    const { name } = claim.metadata;
    const tenant = this.tenants.get(claim.spec.cluster.id);
    const endsPods = status.teardown && !claim.status.teardown && node.state === 'ready';
    if (tenant && endsPods && cluster !== 'going')
      await markPodsOn(tenant.api, name, disruptionOf({ ...claim, status })).catch((error: unknown) =>
        this.log.warn({ claim: name, error: messageOf(error) }, 'Pods could not be marked as disrupted'),
      );
    await this.statuses.write(claim, status);
  }

  private async drain(claim: NodeClaim, observed: Observed): Promise<Requeue> {
    const { name } = claim.metadata;
    const asked: Drain = {
      ...(claim.status.drain ?? { mode: 'IfEmpty', since: new Date().toISOString() }),
      disruption: disruptionOf(claim),
      isDue: isDue(claim, Date.now()),
      hasFault: claim.status.fault !== undefined,
      endsAt: expiryOf(claim)?.at,
    };
    const pass = (): Promise<DrainResult> => drain(this.tenantApi(claim), name, asked);
    const failed = (error: unknown): DrainResult => {
      if (!isOverdue(claim, Date.now())) throw error;
      return { is: 'kept', reason: `Its drain kept failing: ${messageOf(error).slice(0, 300)}` };
    };
    // A guest that never joined has no Node, so the tenant need not be asked.
    const result: DrainResult = hasJoined(claim)
      ? await (asked.mode === 'Evict' ? this.evictions.run(claim.spec.cluster.id, pass) : pass()).catch(
          failed,
        )
      : { is: 'empty' };
    const { status, until } = afterDrain(claim, result, Date.now());
    if (status.phase === 'Running') await keep(this.tenantApi(claim), name, asked.isDue);
    await this.record(claim, status, observed);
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
