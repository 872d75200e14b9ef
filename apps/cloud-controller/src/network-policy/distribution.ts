import { hash } from 'node:crypto';
import { isPodAddressOf, type NodeRules, type RentedNode, type RulesUpdate } from '@ebbtide/network-policy';
import type { Work } from '@ebbtide/time-slices';

/** A node that applies no rules for this long is broken or dishonest, and stops delaying the reuse of pod addresses. */
const IGNORED_AFTER_MS = 120_000;

interface NodeState {
  node: RentedNode;
  rules: NodeRules;
  digest: string;
  /** The digest of the rules that the node has applied. Undefined while that is unknown. */
  installed?: string;
  /** The last generation at which the node was known to be up to date. */
  currentAt: number;
  behindSince?: number;
  /** The node's agent is from a release that does not enforce NetworkPolicies. */
  unsupported?: boolean;
  /** The node's rules date from when the cluster had no NetworkPolicy, so they allow no pod address that may be reused. */
  namesNoPod?: boolean;
}

function digestOf(rules: NodeRules): string {
  return hash('sha256', JSON.stringify(rules));
}

/** Tracks the desired and the applied rules of one cluster's nodes, by the uid of the NodeClaim that rented each. */
export class RulesDistribution {
  private readonly nodes = new Map<string, NodeState>();
  private generation = 0;

  constructor(private readonly epoch: string) {}

  /** Starts a new generation of rules. Returns the nodes that don't have them yet. */
  *publish(compiled: readonly { node: RentedNode; rules: NodeRules }[], now: number): Work<string[]> {
    const digested = [];
    for (const each of compiled) {
      digested.push({ ...each, digest: digestOf(each.rules) });
      yield;
    }
    const previous = new Map(this.nodes);
    this.generation++;
    this.nodes.clear();
    for (const { node, rules, digest } of digested) {
      const before = previous.get(node.rental);
      const addresses = before?.node.addresses;
      const state = {
        currentAt: 0,
        ...before,
        node: { ...node, addresses },
        rules,
        digest,
      };
      this.nodes.set(node.rental, state);
      this.updateProgress(state, now);
    }
    return [...this.nodes].flatMap(([rental, { behindSince }]) => (behindSince === undefined ? [] : rental));
  }

  addressesOf(rental: string): RentedNode['addresses'] {
    return this.nodes.get(rental)?.node.addresses;
  }

  /** The update to send to a node now. Until the node answers, it may have these rules or earlier ones. */
  send(rental: string, now: number): RulesUpdate | undefined {
    const state = this.nodes.get(rental);
    if (!state) return undefined;
    if (state.installed !== state.digest) state.installed = undefined;
    if (state.rules.hasPolicies) state.namesNoPod = false;
    const counted = [...this.nodes.values()].filter(
      ({ unsupported, namesNoPod, behindSince = now }) =>
        !unsupported && !namesNoPod && now - behindSince < IGNORED_AFTER_MS,
    );
    const settled = Math.min(this.generation, ...counted.map(({ currentAt }) => currentAt));
    return { epoch: this.epoch, generation: this.generation, settled, rules: state.rules };
  }

  /** Records a node's answer, trusting only addresses in its own pod range. Returns whether an address changed. */
  acknowledge(rental: string, sent: RulesUpdate, reported: Record<string, unknown>, now: number): boolean {
    const state = this.nodes.get(rental);
    if (!state) return false;
    const before = state.node.addresses;
    const addresses = new Map(
      Object.keys(sent.rules.pods).flatMap((uid) => {
        const address = reported[uid];
        return typeof address === 'string' && isPodAddressOf(state.node, address) ? [[uid, address]] : [];
      }),
    );
    state.node = { ...state.node, addresses };
    state.installed = digestOf(sent.rules);
    state.currentAt = sent.generation;
    state.unsupported = false;
    state.namesNoPod = !sent.rules.hasPolicies;
    state.behindSince = undefined;
    this.updateProgress(state, now);
    return [...addresses].some(([uid, address]) => before?.get(uid) !== address);
  }

  markUnsupported(rental: string): void {
    const state = this.nodes.get(rental);
    if (state) state.unsupported = true;
  }

  behindSince(rental: string): number | undefined {
    return this.nodes.get(rental)?.behindSince;
  }

  private updateProgress(state: NodeState, now: number): void {
    const isCurrent = state.installed === state.digest;
    state.behindSince = isCurrent ? undefined : (state.behindSince ?? now);
    if (isCurrent) state.currentAt = this.generation;
  }
}
