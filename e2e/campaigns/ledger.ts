import { Clock } from '@ebbtide/clock';
import { Informer, KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { listGuests } from '@ebbtide/local-stack';
import { isHeld, isLive, NodeClaims, rentalUid, timeOfStep, type NodeClaim } from '@ebbtide/sdk';
import type { Stack } from '../support/stack';

const LOOK_MS = 250;
const SURPLUS = /^(It held no work|Its pods fit on the other nodes|The cluster is hibernating)/;

export const roleOf = (claim: NodeClaim) => `node-${rentalUid(claim)}`;

/** Compares the claims with the guests that really run, all through a campaign. */
export class Ledger {
  readonly api;
  /** By role: every claim as it was last seen, pruned or not. */
  readonly claims = new Map<string, NodeClaim>();
  /** By role: the ids of all the guests that ever ran for it. */
  readonly guests = new Map<string, Set<string>>();
  /** The roles for which two guests ran at one moment. */
  readonly doubled = new Set<string>();
  /** Called when a rental or a release begins. */
  onDeal: (() => void) | undefined;
  /** The roles whose release left their cluster with fewer nodes than its pods need. */
  private readonly needed = new Set<string>();
  private readonly watched;
  private readonly timer;

  /** `leastNodes` has the number of nodes that a cluster's pods always need, whatever a claim's message says. */
  constructor(
    private readonly stack: Stack,
    leastNodes: Record<string, number> = {},
  ) {
    this.api = new KubeClient(loadKubeconfig(stack.env['EBB_HOST_KUBECONFIG']!));
    this.watched = new Informer(this.api, NodeClaims, { warn: () => undefined }, new Clock());
    this.watched.onChange((claim, { previous }) => {
      this.claims.set(roleOf(claim), claim);
      const { name } = claim.spec.cluster;
      const held = [...this.claims.values()].filter(
        (each) => each.spec.cluster.name === name && isHeld(each),
      );
      if (previous && isHeld(previous) && !isHeld(claim) && held.length < (leastNodes[name] ?? 0))
        this.needed.add(roleOf(claim));
      if (!previous || (!previous.status.teardown && claim.status.teardown)) this.onDeal?.();
    });
    this.timer = setInterval(() => this.running(), LOOK_MS);
  }

  /** The claims whose node has been Ready. */
  served() {
    return [...this.claims.values()].filter(({ status }) => timeOfStep(status, 'ready') !== undefined);
  }

  /** Those of them that were given up for any reason but that their cluster did not need them. */
  givenUp() {
    const wasSurplus = (claim: NodeClaim) =>
      SURPLUS.test(claim.status.message ?? '') && !this.needed.has(roleOf(claim));
    return this.served().filter((claim) => !isHeld(claim) && !wasSurplus(claim));
  }

  /** What does not add up now. Both are empty when nothing is under way. */
  async mismatches() {
    const live = (await this.api.list(NodeClaims)).items.filter(isLive);
    const running = this.running();
    return {
      guestsWithNoClaim: running.filter((role) => !live.some((claim) => roleOf(claim) === role)),
      claimsWithNoGuest: live
        .filter((claim) => !running.includes(roleOf(claim)))
        .map(({ metadata, status }) => `${metadata.name} ${status.phase} ${status.message}`),
    };
  }

  close() {
    clearInterval(this.timer);
    this.watched.stop();
    this.api.close();
  }

  private running() {
    return listGuests(this.stack.folder).map(({ id, role = '' }, index, all) => {
      if (all.findIndex((other) => other.role === role) < index) this.doubled.add(role);
      this.guests.set(role, (this.guests.get(role) ?? new Set<string>()).add(id));
      return role;
    });
  }
}
