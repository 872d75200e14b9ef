import { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { afterSync, Nodes, watch, type KubeClient, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer, Tenants, type ClusterRequest } from '@ebbtide/hosting';
import {
  Bus,
  expiryOf,
  isDeleting,
  isHeld,
  isHibernating,
  isInService,
  keepsLogs,
  messageOf,
  NodeClaims,
  rentalUid,
  type Cluster,
  type NodeClaim,
  type NodeClaimStatus,
} from '@ebbtide/sdk';
import { Log, traced, traceOf } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { SignInSecrets } from '../accounts/sign-in-secrets';
import { changeNode, cordon, uncordon } from '../drain/cordon';
import { drain, undoDrain, type Drain, type DrainResult } from '../drain/drain';
import { ifRefused } from '../drain/eviction';
import { markPodsOn, removeNode } from '../drain/node-removal';
import { NodeObserver } from '../nodeclaims/node-observer';
import { NodeClaimStatuses } from '../nodeclaims/nodeclaim-statuses';
import { requestForClaim, requestForNode } from '../nodeclaims/requests';
import { Rentals } from '../rentals/rentals';
import { NodeMarketSettings } from '../settings';
import { afterDrain, isOverdue } from './after-drain';
import { collectLastLogs } from './last-logs';
import { mayRegisterUntil } from './liveness';
import { nextStep } from './next-step';
import { hasJoined } from './progress';
import { disruptionOf, isDueForReplacement } from './replacement';
import type { NextStep, Observed } from './step-types';

/** Observes each NodeClaim with its contract and Node, and carries out the step that `nextStep` chooses. */
@Injectable()
export class NodeClaimReconciler {
  /** Keyed by cluster. Two concurrent drains could each use all of a Deployment's `maxSurge`. */
  private readonly evictions = new KeyedMutex();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly rentals: Rentals,
    private readonly signIns: SignInSecrets,
    private readonly nodes: NodeObserver,
    private readonly statuses: NodeClaimStatuses,
    private readonly bus: Bus,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    tenants.resumeRecreatingPods();
    const claimsIn = hosting.nodeClaims.index(({ metadata }) => metadata.namespace);
    const allOf = (clusterId: string): ClusterRequest[] =>
      hosting.nodeClaimsOf(clusterId).map(requestForClaim);
    const stateOf = (cluster: Cluster): string => `${isInService(cluster)} ${isDeleting(cluster)}`;
    hosting.controller({
      name: 'claims',
      for: watch(hosting.nodeClaims, requestForClaim),
      watches: [
        watch(
          hosting.clusters,
          (cluster, { previous, deleted }) =>
            (!previous || deleted || stateOf(previous) !== stateOf(cluster)) && allOf(cluster.spec.id),
        ),
        watch(
          signIns.secrets,
          ({ metadata, data }) =>
            !!data?.['withdrawn'] && claimsIn(metadata?.namespace ?? '').map(requestForClaim),
        ),
        watch(rentals.contracts, ({ spec }) => ({ key: spec.claim.uid, cluster: spec.cluster })),
        watch(rentals.infras, (infra, { previous, deleted }) => {
          const entries = deleted || isDeleting(infra) ? [] : infra.spec.entries;
          const remaining = new Set(entries.map(({ claimUid }) => claimUid));
          const removed = previous?.spec.entries.filter(({ claimUid }) => !remaining.has(claimUid));
          return removed?.map(({ claimUid }) => ({ key: claimUid, cluster: infra.spec.cluster }));
        }),
        tenants.inEach((tenant) => [
          watch(tenant.watch(Nodes), ({ metadata }) => requestForNode(hosting, tenant, metadata?.name)),
          afterSync(tenant.watch(Nodes), () => allOf(tenant.clusterId)),
        ]),
      ],
      reconcile: async (uid) => {
        const claim = hosting.nodeClaim(uid);
        return claim && traced(traceOf(claim), async () => this.act(claim, await this.observe(claim)));
      },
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
      case 'verify-connection':
        return this.act(claim, { ...observed, ...(await this.nodes.verify(claim)), now: this.clock.now() });
      case 'cordon':
      case 'uncordon': {
        const api = this.tenantApi(claim);
        await changeNode(api, name, step.do === 'cordon' ? cordon : uncordon).catch(ifRefused);
        return this.act(claim, observed, step.then);
      }
      case 'drain':
        return this.drain(claim, observed);
      case 'remove-node':
        if (hasJoined(claim))
          await removeNode(this.tenantApi(claim), name, disruptionOf(claim, this.clock.timestamp()));
        return void (await this.statuses.write(claim, step.then));
      case 'delete':
        return void (await this.hosting.api.delete(NodeClaims, claim.metadata));
      case 'remove-finalizer':
        return void (await removeFinalizer(this.hosting.api, NodeClaims, claim));
    }
  }

  /**
   * Writes the status. Before a teardown starts, the node's pods get the DisruptionTarget condition. If that fails, the
   * teardown goes ahead, and they get it when the Node is removed. Their last output is collected meanwhile, since the
   * teardown closes the node's tunnel.
   */
  private async record(
    claim: NodeClaim,
    status: NodeClaimStatus,
    { cluster, node }: Observed,
  ): Promise<void> {
    const { name } = claim.metadata;
    const tenant = this.tenants.get(claim.spec.cluster.id);
    const endsPods = status.teardown && !claim.status.teardown && node.state === 'ready';
    const warn = (message: string) => (error: unknown) =>
      this.log.warn({ claim: name, error: messageOf(error) }, message);
    const owner = this.hosting.cluster(claim.spec.cluster.id);
    const hasLogs = owner && keepsLogs(owner) && status.phase === 'Draining';
    if (tenant && endsPods && cluster !== 'deleting')
      await Promise.all([
        markPodsOn(tenant.api, name, disruptionOf({ ...claim, status }, this.clock.timestamp())).catch(
          warn('Pods could not be marked as disrupted'),
        ),
        hasLogs && collectLastLogs(this.bus, claim).catch(warn("A node's last logs could not be collected")),
      ]);
    await this.statuses.write(claim, status);
  }

  private async drain(claim: NodeClaim, observed: Observed): Promise<Requeue> {
    const { name } = claim.metadata;
    const request: Drain = {
      ...(claim.status.drain ?? { mode: 'IfEmpty', since: this.clock.timestamp() }),
      disruption: disruptionOf(claim, this.clock.timestamp()),
      isDueForReplacement: isDueForReplacement(claim, this.clock.now()),
      hasFault: claim.status.fault !== undefined,
      endsAt: expiryOf(claim)?.at,
      mayRegisterUntil: mayRegisterUntil(claim, observed),
      hibernatingNodes: () => this.hibernatingNodes(claim.spec.cluster.id),
    };
    const attempt = (): Promise<DrainResult> => drain(this.tenantApi(claim), name, request, this.clock);
    const failed = (error: unknown): DrainResult => {
      if (!isOverdue(claim, this.clock.now())) throw error;
      return { is: 'kept', reason: `Its drain kept failing: ${messageOf(error).slice(0, 300)}` };
    };
    // A guest that never joined has no Node, so there is no need to call the cluster's API server.
    const result: DrainResult = hasJoined(claim)
      ? await (
          request.mode === 'Evict' ? this.evictions.run(claim.spec.cluster.id, attempt) : attempt()
        ).catch(failed)
      : { is: 'empty' };
    const { status, until } = afterDrain(claim, result, this.clock.now());
    if (status.phase === 'Running')
      await undoDrain(this.tenantApi(claim), name, this.clock, request.isDueForReplacement);
    await this.record(claim, status, observed);
    return until ? { at: until } : undefined;
  }

  /** Until the cluster is woken, all of its nodes hibernate, also those whose drain has not started yet. */
  private hibernatingNodes(clusterId: string): Set<string> {
    const cluster = this.hosting.cluster(clusterId);
    const claims = this.hosting.nodeClaimsOf(clusterId).filter(isHeld);
    const stopping =
      cluster && isHibernating(cluster)
        ? claims
        : claims.filter(({ status }) => status.drain?.mode === 'Hibernate');
    return new Set(stopping.map(({ metadata }) => metadata.name));
  }

  private async observe(claim: NodeClaim): Promise<Observed> {
    const { spec } = claim;
    const { bootTimeoutMs, joinGraceMs, lossGraceMs, releaseTimeoutMs } = this.settings;
    const cluster = await this.hosting.confirmCluster(spec.cluster);
    const withdrawn = this.signIns.of(spec.account)?.withdrawn
      ? 'Its owner withdrew the authorisation.'
      : undefined;
    return {
      blockedReason: cluster?.spec.suspended ? 'Its owner was suspended.' : withdrawn,
      cluster: !cluster || isDeleting(cluster) ? 'deleting' : isInService(cluster) ? 'in-service' : 'off',
      contract: this.rentals.contractOf(rentalUid(claim)),
      rented: this.rentals.has(spec.cluster.id, rentalUid(claim)),
      node: this.nodes.fromCache(claim),
      bootTimeoutMs,
      joinGraceMs,
      lossGraceMs,
      releaseTimeoutMs,
      now: this.clock.now(),
    };
  }

  private tenantApi({ spec }: NodeClaim): KubeClient {
    return this.tenants.require(spec.cluster.id).api;
  }
}
