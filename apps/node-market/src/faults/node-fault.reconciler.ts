import { Clock } from '@ebbtide/clock';
import {
  deletePod,
  Events,
  Informer,
  isNodeReady,
  Nodes,
  Pods,
  watch,
  type KubeClient,
  type Requeue,
} from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import { WAITS_FOR_RULES } from '@ebbtide/network-policy';
import { nameOf } from '@ebbtide/pods';
import { isHeld, type NodeClaim } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Node, Pod } from 'kubernetes-types/core/v1';
import { ifRefused } from '../drain/eviction';
import { podsOn } from '../drain/node-removal';
import { NodeEventRecorder } from '../nodeclaims/node-event-recorder';
import { NodeObserver } from '../nodeclaims/node-observer';
import { NodeClaimStatuses } from '../nodeclaims/nodeclaim-statuses';
import { requestForClaim, requestForNode } from '../nodeclaims/requests';
import {
  blockingConditionOf,
  CONDITION_TIMEOUT_MS,
  faultsInARowBefore,
  isProbe,
  lacksSandbox,
  MAX_REPLACEMENTS_IN_A_ROW,
  probeFor,
  SANDBOX_TIMEOUT_MS,
  startedAnySince,
} from './symptoms';

const BOUND_AND_PENDING = { fieldSelector: 'status.phase=Pending,spec.nodeName!=' };
const PROBE_OVER = {
  reason: 'ProbeOver',
  message: 'It was created only to test whether its node can start pods.',
};

/**
 * What has been observed of one Ready node, timed by this process's clock. Losing it in a restart only delays
 * detection.
 */
interface Observations {
  /**
   * By pod uid: since when the pod has had no sandbox. Infinity once a probe pod has shown that the node is not the
   * cause.
   */
  waitingSince: Map<string | undefined, number>;
  conditionSince?: number;
  probingSince?: number;
  /** The node is faulty, but is not replaced because too many nodes in a row were faulty before it. */
  isGivenUp?: boolean;
}

/**
 * Whether the pod is waiting for its NetworkPolicy rules. It would wait on any node, so that is no fault of this one.
 */
async function waitsForRules(api: KubeClient, { metadata }: Pod): Promise<boolean> {
  const fieldSelector = `involvedObject.uid=${metadata?.uid ?? ''}`;
  const { items } = await api.list(Events, { namespace: metadata?.namespace, fieldSelector });
  return items.some(({ message }) => message?.includes(WAITS_FOR_RULES));
}

/**
 * Finds nodes that are Ready but can't start pods, and records the fault on their NodeClaims. The scaler replaces them.
 */
@Injectable()
export class NodeFaultReconciler {
  private readonly pendingOn = new WeakMap<Tenant, (node: string) => Pod[]>();
  private readonly observations = new Map<string, Observations>();

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly nodes: NodeObserver,
    private readonly statuses: NodeClaimStatuses,
    private readonly events: NodeEventRecorder,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'node-faults',
      for: watch(hosting.nodeClaims, requestForClaim),
      watches: [
        tenants.inEach((tenant) => [
          watch(this.watchPendingPods(tenant), ({ spec }) => requestForNode(hosting, tenant, spec?.nodeName)),
          watch(tenant.watch(Nodes), ({ metadata }) => requestForNode(hosting, tenant, metadata?.name)),
        ]),
      ],
      reconcile: (uid) => this.reconcile(uid),
    });
  }

  private watchPendingPods(tenant: Tenant): Informer<Pod> {
    const pending = new Informer(tenant.api, Pods, this.log, this.clock, BOUND_AND_PENDING);
    void tenant.closed.then(() => pending.stop());
    this.pendingOn.set(
      tenant,
      pending.index(({ spec }) => spec?.nodeName ?? ''),
    );
    return pending;
  }

  private async reconcile(uid: string): Promise<Requeue> {
    const claim = this.hosting.nodeClaim(uid);
    const tenant = claim && this.tenants.get(claim.spec.cluster.id);
    const node = claim && tenant?.watch(Nodes).get(claim.metadata.name);
    if (!claim || !tenant || !node || !isNodeReady(node) || !isHeld(claim) || claim.status.fault)
      return void this.observations.delete(uid);
    const pending = this.pendingOn.get(tenant)?.(claim.metadata.name) ?? [];
    const seen = this.observe(uid, node, pending);
    if (seen.isGivenUp) return undefined;

    const condition = blockingConditionOf(node);
    if (condition) {
      const at = (seen.conditionSince ??= this.clock.now()) + CONDITION_TIMEOUT_MS;
      if (this.clock.now() < at) return { at };
      const reason = `It has had the condition ${condition} for ${CONDITION_TIMEOUT_MS / 60_000}m.`;
      return this.report(claim, seen, seen.conditionSince, reason);
    }
    seen.conditionSince = undefined;
    if (seen.probingSince !== undefined) return this.checkProbe(claim, tenant.api, seen, seen.probingSince);
    const at = seen.waitingSince.values().reduce((a, b) => Math.min(a, b), Infinity) + SANDBOX_TIMEOUT_MS;
    if (at === Infinity || claim.status.phase !== 'Running') return undefined;
    return this.clock.now() < at ? { at } : this.startProbe(claim, tenant.api, seen);
  }

  private observe(uid: string, node: Node, pending: readonly Pod[]): Observations {
    const before = this.observations.get(uid);
    const waiting = blockingConditionOf(node)
      ? []
      : pending.filter((pod) => lacksSandbox(pod) && !isProbe(pod));
    const waitingSince = new Map(
      waiting.map(({ metadata }) => [
        metadata?.uid,
        before?.waitingSince.get(metadata?.uid) ?? this.clock.now(),
      ]),
    );
    const seen = { ...before, waitingSince };
    this.observations.set(uid, seen);
    return seen;
  }

  private async startProbe(claim: NodeClaim, api: KubeClient, seen: Observations): Promise<Requeue> {
    const probe = probeFor(claim.metadata.name);
    const leftOver = await api.get(Pods, probe.metadata ?? {});
    if (leftOver)
      await deletePod(api, leftOver, { ...PROBE_OVER, lastTransitionTime: this.clock.timestamp() }, 0);
    // If the cluster's admission policy rejects the probe pod, `checkProbe` finds none, and the node is not blamed.
    await api.create(Pods, probe).catch(ifRefused);
    seen.probingSince = this.clock.now();
    return { at: seen.probingSince + SANDBOX_TIMEOUT_MS };
  }

  private async checkProbe(
    claim: NodeClaim,
    api: KubeClient,
    seen: Observations,
    since: number,
  ): Promise<Requeue> {
    const pods = await podsOn(api, claim.metadata.name);
    const probe = pods.find(isProbe);
    const isWaiting = probe !== undefined && lacksSandbox(probe);
    if (isWaiting && this.clock.now() < since + SANDBOX_TIMEOUT_MS) return { at: since + SANDBOX_TIMEOUT_MS };
    if (probe) await deletePod(api, probe, { ...PROBE_OVER, lastTransitionTime: this.clock.timestamp() }, 0);
    seen.probingSince = undefined;
    for (const [pod, at] of seen.waitingSince)
      if (at <= since) seen.waitingSince.set(pod, isWaiting ? this.clock.now() : Infinity);
    if (!isWaiting || startedAnySince(probe, pods) || (await waitsForRules(api, probe)))
      return { at: this.clock.now() + SANDBOX_TIMEOUT_MS };
    const reason = `It created no sandbox for the probe pod ${nameOf(probe)} within ${SANDBOX_TIMEOUT_MS / 1_000}s.`;
    return this.report(claim, seen, since, reason);
  }

  private async report(
    claim: NodeClaim,
    seen: Observations,
    since: number,
    symptom: string,
  ): Promise<Requeue> {
    // The symptom may have been caused by an outage of Ebbtide itself, so check that before blaming the node.
    const { node, connectedSince } = await this.nodes.verify(claim);
    if (node.state !== 'ready' || connectedSince > since) {
      seen.conditionSince = undefined;
      return { at: this.clock.now() + SANDBOX_TIMEOUT_MS };
    }
    const reason = `The node can't start pods. ${symptom}`;
    const claims = this.hosting.nodeClaimsOf(claim.spec.cluster.id);
    if (faultsInARowBefore(claim, claims, this.clock.now()) < MAX_REPLACEMENTS_IN_A_ROW) {
      const fault = { reason, since: this.clock.timestamp() };
      return void (await this.statuses.update(claim, ({ status }) => ({ ...status, fault })));
    }
    seen.isGivenUp = true;
    const message = `${reason} It is not replaced: ${MAX_REPLACEMENTS_IN_A_ROW} nodes in a row before it could not either, so the cause is probably one of the cluster's workloads.`;
    return void this.events.record(claim, { reason: 'CannotStartPods', message, type: 'Warning' });
  }
}
