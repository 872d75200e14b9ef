import { hash } from 'node:crypto';
import { isPodAddressOf, type NodeRules, type RentedNode, type RulesUpdate } from '@ebbtide/network-policy';
import type { Work } from '@ebbtide/time-slices';

/** A node that takes no rules for this long is broken or dishonest, and no longer keeps addresses from being used again. */
const IGNORED_AFTER_MS = 120_000;

interface NodeState {
  node: RentedNode;
  rules: NodeRules;
  digest: string;
  /** Undefined while it is not known what the node has. */
  installed?: string;
  /** The last generation at which it was known to have its rules. */
  currentAt: number;
  behindSince?: number;
  /** Its agent is from a release that enforces no policy. */
  unsupported?: boolean;
  /** Its last answer was for rules with no policy, which name no pod, and it has been sent no others since. */
  namesNoPod?: boolean;
}

function digestOf(rules: NodeRules): string {
  return hash('sha256', JSON.stringify(rules));
}

/** Which rules each node of one cluster should have, and which it has. Nodes are known by their rentals. */
export class RulesDistribution {
  private readonly nodes = new Map<string, NodeState>();
  private generation = 0;

  constructor(private readonly epoch: string) {}

  /** Starts a generation. Returns the nodes that lack its rules. */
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

  /** What to send to a node now. Until it answers, it may have these rules or earlier ones. */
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

  /** Takes a node's word for the addresses of its own pods, in its own range. Returns whether they changed. */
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
