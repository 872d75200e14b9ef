import { Clock } from '@ebbtide/clock';
import { isNodeReady, Nodes } from '@ebbtide/controller-kit';
import { Hosting, Tenants } from '@ebbtide/hosting';
import { Bus, type NodeClaim } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import type { Node } from 'kubernetes-types/core/v1';
import { cordonOf } from '../drain/cordon';
import { ClockJumps } from './clock-jumps';

/** The state of a NodeClaim's Node according to the cluster's API server, and when that state began. */
export type NodeView =
  | { state: 'unknown' }
  | { state: 'ready'; cordon?: 'ours' | 'theirs' }
  | { state: 'absent' | 'not-ready'; since: number };

/** Observes the Nodes of NodeClaims, and checks whether an outage of Ebbtide could have distorted what it saw. */
@Injectable()
export class NodeObserver {
  /**
   * By NodeClaim uid: when its Node was first seen absent or not Ready. Losing this in a restart only extends a grace
   * period.
   */
  private readonly firstSeen = new Map<string, { state: string; at: number }>();
  /** By cluster id: when `verify` last failed. */
  private readonly lastOutage = new Map<string, number>();
  private readonly jumps: ClockJumps;

  constructor(
    hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly bus: Bus,
    private readonly clock: Clock,
  ) {
    this.jumps = new ClockJumps(clock);
    hosting.nodeClaims.onChange(
      ({ metadata }, { deleted }) => deleted && this.firstSeen.delete(metadata.uid),
    );
    hosting.clusters.onChange(({ spec }, { deleted }) => deleted && this.lastOutage.delete(spec.id));
  }

  /** Reads the Node from the informer's cache. */
  fromCache(claim: NodeClaim): NodeView {
    const nodes = this.tenants.get(claim.spec.cluster.id)?.watch(Nodes);
    return nodes?.current ? this.viewOf(claim, nodes.get(claim.metadata.name)) : { state: 'unknown' };
  }

  /** Calls the gateway and the cluster's API server directly, and throws unless both answer. */
  async verify(claim: NodeClaim): Promise<{ node: NodeView; connectedSince: number; clockSkewMs: number }> {
    const { id } = claim.spec.cluster;
    try {
      const tenant = this.tenants.get(id);
      const watchedSince = tenant?.watch(Nodes).currentSince;
      if (!tenant || watchedSince === undefined) throw new Error("The cluster's Nodes can't be watched.");
      const { upSince, now } = await this.bus.send('ebb.v1.gateway.tunnel-listener', {
        cluster: claim.spec.cluster,
      });
      const clockSkewMs = now ? Math.max(0, this.clock.now() - Date.parse(now)) : 0;
      const node = this.viewOf(claim, await tenant.api.get(Nodes, { name: claim.metadata.name }));
      // A duration that spans a jump of the clock is unreliable, so a jump is treated like an outage.
      const ownSince = Math.max(watchedSince, this.lastOutage.get(id) ?? 0, this.jumps.steadySince());
      return { node, connectedSince: Math.max(Date.parse(upSince), ownSince), clockSkewMs };
    } catch (error) {
      this.lastOutage.set(id, this.clock.now());
      throw error;
    }
  }

  private viewOf({ metadata: { uid } }: NodeClaim, node: Node | undefined): NodeView {
    if (isNodeReady(node)) {
      this.firstSeen.delete(uid);
      return { state: 'ready', cordon: cordonOf(node) };
    }
    const state = node ? 'not-ready' : 'absent';
    const known = this.firstSeen.get(uid);
    const seen = known?.state === state ? known : { state, at: this.clock.now() };
    this.firstSeen.set(uid, seen);
    const changedAt = node?.status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime;
    // A `lastTransitionTime` in the future must not postpone the grace period.
    return { state, since: Math.min(seen.at, changedAt ? Date.parse(changedAt) : Infinity) };
  }
}
