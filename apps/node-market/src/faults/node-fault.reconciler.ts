import {
  deletePod,
  Events,
  Informer,
  isNodeReady,
  keyOf,
  Nodes,
  Pods,
  type KubeClient,
  type Requeue,
} from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import { WAITS_FOR_RULES } from '@ebbtide/network-policy';
import { nameOf } from '@ebbtide/pods';
import { isHeld, rentalUid, type NodeClaim } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Node, Pod } from 'kubernetes-types/core/v1';
import { ClaimStatuses } from '../claims/claim-statuses';
import { ifRefused } from '../claims/eviction';
import { podsOn } from '../claims/node-removal';
import { NodeViews } from '../claims/node-views';
import { TenantEvents } from '../claims/tenant-events';
import {
  blockingConditionOf,
  CONDITION_PATIENCE_MS,
  faultsInARowBefore,
  isProbe,
  lacksSandbox,
  MAX_REPLACEMENTS_IN_A_ROW,
  probeFor,
  SANDBOX_PATIENCE_MS,
  startedAnySince,
} from './symptoms';

const BOUND_AND_PENDING = { fieldSelector: 'status.phase=Pending,spec.nodeName!=' };
const PROBE_OVER = {
  reason: 'ProbeOver',
  message: 'It was made only to see whether its node can start pods.',
};

/** What has been seen of one Ready node, by our own clock. Losing it only makes a verdict later. */
interface Observations {
  /** By the uid of a pod that lacks a sandbox: since when. Infinite once a probe has cleared the node of it. */
  waitingSince: Map<string | undefined, number>;
  conditionSince?: number;
  probingSince?: number;
  /** It is faulty, and too many before it were. */
  isGivenUp?: boolean;
}

/** Another node would wait for its rules too. */
async function waitsForRules(api: KubeClient, { metadata }: Pod): Promise<boolean> {
  const fieldSelector = `involvedObject.uid=${metadata?.uid ?? ''}`;
  const { items } = await api.list(Events, { namespace: metadata?.namespace, fieldSelector });
  return items.some(({ message }) => message?.includes(WAITS_FOR_RULES));
}

/** Finds the nodes that are Ready and can't start pods, and records that on their claims. The scaler replaces them. */
@Injectable()
export class NodeFaultReconciler implements OnLeading {
  private readonly pendingOn = new WeakMap<Tenant, (node: string) => Pod[]>();
  private readonly observations = new Map<string, Observations>();

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly nodes: NodeViews,
    private readonly statuses: ClaimStatuses,
    private readonly events: TenantEvents,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    const { hosting } = this;
    const queue = hosting.queue('node-faults', (uid) => this.reconcile(uid));
    const add = (claim: NodeClaim): void => queue.add(rentalUid(claim), claim.spec.cluster);
    hosting.claims.onChange(add);
    this.tenants.onConnect((tenant) => {
      const addNamed = (name: string | undefined): void => {
        const claim = hosting.claims.get(keyOf({ namespace: tenant.cluster.namespace, name }));
        if (claim?.spec.cluster.id === tenant.clusterId) add(claim);
      };
      const pending = new Informer(tenant.api, Pods, this.log, BOUND_AND_PENDING);
      void tenant.closed.then(() => pending.stop());
      this.pendingOn.set(
        tenant,
        pending.index(({ spec }) => spec?.nodeName ?? ''),
      );
      pending.onChange(({ spec }) => addNamed(spec?.nodeName));
      tenant.watch(Nodes).onChange(({ metadata }) => addNamed(metadata?.name));
    });
  }

  private async reconcile(uid: string): Promise<Requeue> {
    const claim = this.hosting.claim(uid);
    const tenant = claim && this.tenants.get(claim.spec.cluster.id);
    const node = claim && tenant?.watch(Nodes).get(claim.metadata.name);
    if (!claim || !tenant || !node || !isNodeReady(node) || !isHeld(claim) || claim.status.fault)
      return void this.observations.delete(uid);
    const pending = this.pendingOn.get(tenant)?.(claim.metadata.name) ?? [];
    const seen = this.observe(uid, node, pending);
    if (seen.isGivenUp) return undefined;

    const condition = blockingConditionOf(node);
    if (condition) {
      const at = (seen.conditionSince ??= Date.now()) + CONDITION_PATIENCE_MS;
      if (Date.now() < at) return { at };
      const reason = `It has had the condition ${condition} for ${CONDITION_PATIENCE_MS / 60_000}m.`;
      return this.report(claim, seen, seen.conditionSince, reason);
    }
    seen.conditionSince = undefined;
    if (seen.probingSince !== undefined) return this.judgeProbe(claim, tenant.api, seen, seen.probingSince);
    const at = seen.waitingSince.values().reduce((a, b) => Math.min(a, b), Infinity) + SANDBOX_PATIENCE_MS;
    if (at === Infinity || claim.status.phase !== 'Running') return undefined;
    return Date.now() < at ? { at } : this.startProbe(claim, tenant.api, seen);
  }

  private observe(uid: string, node: Node, pending: readonly Pod[]): Observations {
    const before = this.observations.get(uid);
    const waiting = blockingConditionOf(node)
      ? []
      : pending.filter((pod) => lacksSandbox(pod) && !isProbe(pod));
    const waitingSince = new Map(
      waiting.map(({ metadata }) => [metadata?.uid, before?.waitingSince.get(metadata?.uid) ?? Date.now()]),
    );
    const seen = { ...before, waitingSince };
    this.observations.set(uid, seen);
    return seen;
  }

  private async startProbe(claim: NodeClaim, api: KubeClient, seen: Observations): Promise<Requeue> {
    const probe = probeFor(claim.metadata.name);
    const leftOver = await api.get(Pods, probe.metadata ?? {});
    if (leftOver) await deletePod(api, leftOver, PROBE_OVER, 0);
    // One that the tenant's own policy refuses is found absent, which clears the node.
    await api.create(Pods, probe).catch(ifRefused);
    seen.probingSince = Date.now();
    return { at: seen.probingSince + SANDBOX_PATIENCE_MS };
  }

  private async judgeProbe(
    claim: NodeClaim,
    api: KubeClient,
    seen: Observations,
    since: number,
  ): Promise<Requeue> {
    const pods = await podsOn(api, claim.metadata.name);
    const probe = pods.find(isProbe);
    const isWaiting = probe !== undefined && lacksSandbox(probe);
    if (isWaiting && Date.now() < since + SANDBOX_PATIENCE_MS) return { at: since + SANDBOX_PATIENCE_MS };
    if (probe) await deletePod(api, probe, PROBE_OVER, 0);
    seen.probingSince = undefined;
    for (const [pod, at] of seen.waitingSince)
      if (at <= since) seen.waitingSince.set(pod, isWaiting ? Date.now() : Infinity);
    if (!isWaiting || startedAnySince(probe, pods) || (await waitsForRules(api, probe)))
      return { at: Date.now() + SANDBOX_PATIENCE_MS };
    const reason = `It created no sandbox for the probe pod ${nameOf(probe)} within ${SANDBOX_PATIENCE_MS / 1_000}s.`;
    return this.report(claim, seen, since, reason);
  }

  private async report(
    claim: NodeClaim,
    seen: Observations,
    since: number,
    symptom: string,
  ): Promise<Requeue> {
    // A node is not blamed for what may be our own outage.
    const { node, pathUpSince } = await this.nodes.checked(claim);
    if (node.state !== 'ready' || pathUpSince > since) {
      seen.conditionSince = undefined;
      return { at: Date.now() + SANDBOX_PATIENCE_MS };
    }
    const reason = `The node can't start pods. ${symptom}`;
    const claims = this.hosting.claimsOf(claim.spec.cluster.id);
    if (faultsInARowBefore(claim, claims, Date.now()) < MAX_REPLACEMENTS_IN_A_ROW) {
      const fault = { reason, since: new Date().toISOString() };
      return void (await this.statuses.update(claim, ({ status }) => ({ ...status, fault })));
    }
    seen.isGivenUp = true;
    const message = `${reason} It is not replaced: ${MAX_REPLACEMENTS_IN_A_ROW} nodes in a row before it could not either, so the cause is probably one of the cluster's workloads.`;
    return void this.events.tell(claim, { reason: 'CannotStartPods', message, type: 'Warning' });
  }
}
