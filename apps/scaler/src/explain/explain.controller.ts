import { Hosting, Tenants } from '@ebbtide/hosting';
import { priceOf } from '@ebbtide/planner';
import {
  EbbtideError,
  isAsleep,
  idleAfterMsOf,
  isHibernating,
  isInService,
  isLive,
  type AboutCluster,
  type Cluster,
  type Explanation,
  type DemandReply,
  type ExplainReply,
} from '@ebbtide/sdk';
import { Handles, jsonBytesOf } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { findingsOf, needsWarnings } from '../findings/findings';
import { NO_WARNINGS_READ, Warnings } from '../findings/warnings';
import { HibernationReconciler } from '../hibernation/hibernation.reconciler';
import { waitingPods } from '../plan-report/waiting-pods';
import { ScalingReconciler } from '../scaling/scaling.reconciler';
import { limitsOf, ScalerSettings } from '../settings';

/** These keep the reply within the size limit of a NATS message. */
const BOUNDS = { entries: 500, bytes: 150_000 };
const BYTES_FOR_NODES = 500_000;

@Controller()
export class ExplainController {
  constructor(
    private readonly settings: ScalerSettings,
    private readonly hosting: Hosting,
    private readonly scaler: ScalingReconciler,
    private readonly tenants: Tenants,
    private readonly hibernation: HibernationReconciler,
  ) {}

  @Handles('ebb.v1.scaler.demand')
  demand({ cluster: { id, name } }: AboutCluster): DemandReply {
    const cluster = this.hosting.cluster(id);
    if (cluster && isHibernating(cluster) && this.hibernation.useIn(id)?.obstacles.length === 0)
      return { idleSince: cluster.status.hibernation?.since };
    const demand = cluster && this.scaler.demand(cluster);
    if (!demand)
      throw new EbbtideError('unavailable', `It is not known yet whether cluster ${name} is idle.`);
    return demand.idleSince === undefined ? {} : { idleSince: new Date(demand.idleSince).toISOString() };
  }

  @Handles('ebb.v1.scaler.explain')
  async explain({ cluster: { id, name } }: AboutCluster): Promise<ExplainReply> {
    const cluster = this.hosting.cluster(id);
    if (!cluster) throw new EbbtideError('not-found', `Cluster ${name} does not exist.`);
    if (!isInService(cluster))
      throw new EbbtideError(
        'conflict',
        `Cluster ${name} is off or being deleted, so nothing is planned for it.`,
      );
    if (cluster.status.hibernation) return { explanation: this.ofHibernation(cluster) };
    const { pendingWork } = cluster.status;
    if (isAsleep(cluster)) {
      const { pods = [], morePods, notRunning, moreNotRunning, blocked, moreBlocked } = pendingWork ?? {};
      const findings = { pods, morePods, notRunning, moreNotRunning, blocked, moreBlocked };
      const limits = { nodes: 0, pricePerHour: 0, ...limitsOf(this.settings, cluster) };
      return { explanation: { ...findings, nodes: [], limits } };
    }
    const last = this.scaler.lastPlan(id);
    if (!last)
      throw new EbbtideError(
        'unavailable',
        `Cluster ${name} can't be reached now, so no node is rented or released.`,
      );
    const { pods, ...rest } = last.plan.explain();
    const waiting = waitingPods(pods, last, cluster);
    const api = needsWarnings(last.state) ? this.tenants.get(id)?.api : undefined;
    const findings = findingsOf(last, waiting, api ? await Warnings.read(api) : NO_WARNINGS_READ, BOUNDS);
    const nodes = shortened(rest.nodes);
    const sleep = { asleep: false, reasons: last.plan.demand ? [last.plan.demand] : [] };
    return { explanation: { ...rest, ...findings, nodes, sleep, hibernation: this.useOf(cluster) } };
  }

  /** No plan is made from the start of a hibernation until the end of the wake. */
  private ofHibernation(cluster: Cluster): Explanation {
    const live = this.hosting.nodeClaimsOf(cluster.spec.id).filter(isLive);
    return {
      pods: [],
      nodes: shortened(
        live.map(({ metadata, spec, status }) => ({
          node: metadata.name,
          shape: spec.shape.name,
          reason:
            status.phase === 'Pending' ? spec.reason : (status.message ?? 'The cluster is hibernating.'),
        })),
      ),
      hibernation: { state: isHibernating(cluster) ? 'hibernating' : 'waking', use: [] },
      limits: {
        nodes: live.length,
        pricePerHour: priceOf(live.map(({ spec }) => spec)),
        ...limitsOf(this.settings, cluster),
      },
    };
  }

  private useOf(cluster: Cluster): Explanation['hibernation'] {
    const use = this.hibernation.useIn(cluster.spec.id)?.obstacles ?? [];
    if (idleAfterMsOf(cluster) === Infinity) return { state: 'off', use };
    const at = this.hibernation.idleAt(cluster);
    return { state: 'awake', use, at: at < Infinity ? new Date(at).toISOString() : undefined };
  }
}

/** Keeps every node, in an equal share of the bytes. A node that exceeds its share loses its hint, and then the end of its reason. */
function shortened(nodes: Explanation['nodes']): Explanation['nodes'] {
  const share = Math.floor(BYTES_FOR_NODES / nodes.length);
  return nodes.map((node) => {
    if (jsonBytesOf(node) <= share) return node;
    const short = { ...node, hint: undefined, reason: node.reason.slice(0, share).toWellFormed() };
    while (short.reason && jsonBytesOf(short) > share)
      short.reason = short.reason.slice(0, Math.floor(short.reason.length * 0.75)).toWellFormed();
    return short;
  });
}
