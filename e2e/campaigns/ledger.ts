import { Clock } from '@ebbtide/clock';
import { Informer, KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { listGuests } from '@ebbtide/local-stack';
import { isHeld, isLive, NodeClaims, rentalUid, timeOfStep, type NodeClaim } from '@ebbtide/sdk';
import type { Stack } from '../support/stack';

const LOOK_MS = 250;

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
  /** The roles that were let go as the last node of the cluster that always has a pod. */
  private readonly needed = new Set<string>();
  private readonly watched;
  private readonly timer;

  /** `neverIdle` names a cluster that always has a pod, whatever a claim's message says. */
  constructor(
    private readonly stack: Stack,
    neverIdle?: string,
  ) {
    this.api = new KubeClient(loadKubeconfig(stack.env['EBB_HOST_KUBECONFIG']!));
    this.watched = new Informer(this.api, NodeClaims, { warn: () => undefined }, new Clock());
    this.watched.onChange((claim, { previous }) => {
      this.claims.set(roleOf(claim), claim);
      const isBusy = ({ spec }: NodeClaim) => spec.cluster.name === neverIdle;
      if (
        previous &&
        isHeld(previous) &&
        isBusy(claim) &&
        ![...this.claims.values()].filter(isBusy).some(isHeld)
      )
        this.needed.add(roleOf(claim));
      if (!previous || (!previous.status.teardown && claim.status.teardown)) this.onDeal?.();
    });
    this.timer = setInterval(() => this.running(), LOOK_MS);
  }

  /** The claims whose node was Ready, and was given up for any reason but that it had no work. */
  givenUp() {
    const hadNoWork = (claim: NodeClaim) =>
      claim.status.message?.startsWith('It held no work') && !this.needed.has(roleOf(claim));
    return [...this.claims.values()].filter(
      (claim) => timeOfStep(claim.status, 'ready') !== undefined && !isHeld(claim) && !hadNoWork(claim),
    );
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
