import { expiryOf, isLive, timeOfStep, type ComputeContract, type NodeClaim } from '@ebbtide/sdk';
import type { Guest } from '../models/guest';
import type { Change } from '../models/store';
import { isStaying, isTrue, type Tenant } from '../models/tenant';
import { fail, world } from '../world';

export const BOOT_TIMEOUT_MS = 120_000;
/** Long enough for one pause of the sending process and two delayed messages. */
const LONGEST_WRITE_MS = 170_000;

// Each invariant is checked against the true state of the simulated world, never against what a service has seen.

export function liveClaims(tenant?: Tenant): NodeClaim[] {
  return world.hosting.store
    .list<NodeClaim>('nodeclaims')
    .filter((claim) => isLive(claim) && (!tenant || claim.spec.cluster.id === tenant.cluster.spec.id));
}

export function priceOf(claims: NodeClaim[]): number {
  return claims.reduce((sum, { spec }) => sum + spec.shape.pricePerHour, 0);
}

/** After every step. */
export function checkState(): void {
  checkGuests();
  checkLimits();
}

function checkGuests(): void {
  const { guests, hosting } = world;
  for (const [index, guest] of guests.entries()) {
    const { claimUid, receipt } = guest.boot;
    const earlier = guests.find(
      (other, at) =>
        at < index && other.boot.claimUid === claimUid && other.running && other.boot.receipt !== receipt,
    );
    if (
      guest.admitted &&
      guests.some((other) => other !== guest && other.admitted && other.boot.claimUid === claimUid)
    )
      fail('one guest', `Two guests joined as ${guest.claim?.metadata.name}.`);
    if (!guest.running || !earlier) continue;
    // A call that got no answer may have booted a guest. That is allowed while the contract says so.
    const contract = hosting.store
      .list<ComputeContract>('computecontracts')
      .find(({ metadata }) => metadata.name === claimUid);
    if (
      !contract?.status.doubts?.some(({ accept }) =>
        [earlier, guest].some(({ boot }) => boot.accept === accept.uri),
      )
    )
      fail(
        'one guest',
        `Two guests run for ${guest.claim?.metadata.name}, and its contract looks for neither.`,
      );
  }
}

function checkLimits(): void {
  const passes = (claims: NodeClaim[], most = Infinity): boolean =>
    claims.length > most && claims.length > most + Number(isReplacing(claims));
  for (const tenant of world.tenants) {
    const { maxNodes, maxPricePerHour = Infinity } = tenant.cluster.spec.scaling!;
    const claims = liveClaims(tenant);
    if (passes(claims, maxNodes))
      fail('limits', `${tenant.api.name} has ${claims.length} nodes, and a cap of ${maxNodes}.`);
    if (priceOf(claims) > maxPricePerHour)
      fail('limits', `${tenant.api.name} costs ${priceOf(claims)}, and has a budget of ${maxPricePerHour}.`);
  }
  if (passes(liveClaims(), world.quota))
    fail('limits', `The account has ${liveClaims().length} nodes, and a quota of ${world.quota}.`);
}

/** Whether a successor and a node that it replaces are both among these. */
function isReplacing(claims: NodeClaim[]): boolean {
  return claims.some(({ spec }) =>
    claims.some(
      (old) => old.spec.cluster.id === spec.cluster.id && spec.replaces?.includes(old.metadata.name),
    ),
  );
}

/** Runs at each write to the hosting cluster, and checks that the stated reason for a teardown is true. */
export function checkTeardown({ plural, before, after }: Change): void {
  if (plural !== 'nodeclaims' || before?.status.teardown || !after?.status.teardown) return;
  const claim = after as NodeClaim;
  const guest = world.guests.find(({ node }) => node?.name === claim.metadata.name);
  if (!guest?.node || !guest.sound) return;
  const { tenant, name } = guest.node;
  if (isExcused(guest)) return;
  // A node's probe pod is not a workload.
  const pod = tenant.podsOn(name).find((each) => isStaying(each) && each.metadata.namespace === 'default');
  if (claim.status.unhealthy || claim.status.phase !== 'Draining' || !claim.status.drain)
    fail('unknown is not absent', `${name} is sound, and was given up: ${claim.status.message}`);
  else if (pod) fail('unknown is not absent', `${name} was taken for empty, and holds ${pod.metadata.name}.`);
}

/** At each write to a tenant. */
export function checkRemoval(tenant: Tenant, { plural, before, after, by }: Change): void {
  if (!by || !before || before.metadata.deletionTimestamp || (after && !after.metadata.deletionTimestamp))
    return;
  if (plural === 'pods' && !isTrue(before, 'DisruptionTarget') && before.status.phase !== 'Succeeded')
    fail('disruption target', `Pod ${before.metadata.name} was deleted without the condition.`);
  const name = plural === 'nodes' ? before.metadata.name : before.spec.nodeName;
  const guest = world.guests.find(({ node }) => node?.name === name);
  if (!guest?.sound) return;
  if (plural === 'nodes' && guest.claim && !guest.claim.status.teardown)
    fail('unknown is not absent', `Node ${name} was deleted while its NodeClaim still held it.`);
  const budget = plural === 'pods' && tenant.breaksBudget([before], 'ended');
  if (budget && !isExcused(guest) && !isHibernated(guest))
    fail(
      'disruption budgets',
      `Pod ${before.metadata.name} was ended against the budget ${budget.metadata.name}.`,
    );
}

/** When a bidder is told to end a guest. */
export function checkRelease(guest: Guest): void {
  if (!guest.node || !guest.sound || isExcused(guest)) return;
  const { tenant, name } = guest.node;
  const budget = tenant.breaksBudget(tenant.podsOn(name));
  if (budget)
    fail('disruption budgets', `${name} was released in breach of the budget ${budget.metadata.name}.`);
}

/** A hibernation ignores budgets, but it still ends a node's pods before it releases the node. */
function isHibernated({ claim, node }: Guest): boolean {
  const cluster = world.hosting.store.get('clusters', node!.tenant.cluster.metadata);
  return claim?.status.drain?.mode === 'Hibernate' && cluster?.status.hibernation !== undefined;
}

/** Whether a healthy guest may be released while it still has pods. */
function isExcused({ claim, node, boot }: Guest): boolean {
  if (node!.tenant.isDeleted) return true;
  if (!claim) return false;
  const { loop, faults, guests } = world;
  const deadline = expiryOf(claim)?.deadline ?? Infinity;
  const siblings = guests.filter(
    (other) => other.boot.claimUid === boot.claimUid && other.boot.receipt !== boot.receipt,
  );
  const registeredForMs = loop.now - node!.since;
  const since = Math.max(
    Date.parse(claim.metadata.creationTimestamp),
    timeOfStep(claim.status, 'accept') ?? 0,
  );
  const overdueMs = loop.wallClock() - since - BOOT_TIMEOUT_MS;
  return (
    loop.wallClock() + faults.furthestAheadMs >= deadline ||
    (node!.tenant.wasOff && claim.status.message === 'The cluster was switched off.') ||
    // It registered after its time-out, while the write that gave it up was on its way.
    (claim.status.message?.startsWith('The node did not register') === true &&
      registeredForMs <= Math.min(overdueMs, LONGEST_WRITE_MS)) ||
    // node-market can't tell which of two guests for one accept has joined, or that a receipt has no guest.
    (claim.status.phase === 'Failed' &&
      (siblings.length > 0 || world.market.receiptsFor(boot.accept).length > 1))
  );
}
