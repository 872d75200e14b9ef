import type { Clock } from '@ebbtide/clock';
import { Nodes, type Requeue } from '@ebbtide/controller-kit';
import type { Hosting, Tenant } from '@ebbtide/hosting';
import { encodeUpdate, type RulesUpdate } from '@ebbtide/network-policy';
import { MAX_NETWORK_RULES_LENGTH, messageOf, rentalUid, type Bus, type NodeClaim } from '@ebbtide/sdk';
import { LRUCache } from 'lru-cache';
import { COMPONENT } from '../settings';
import type { RulesDistribution } from './distribution';

const RESYNC_MS = 60_000;
/** How soon to send again while a pod waits for an address to become free. */
const ADDRESS_RETRY_MS = 1_000;
const WARN_AFTER_MS = 30_000;
const WARNING_INTERVAL_MS = 600_000;

/** Sends one cluster's NetworkPolicy rules to its nodes, and records an Event on a node that fails to apply them. */
export class RulesDelivery {
  private readonly warned = new LRUCache<string, true>({ max: 1_000, ttl: WARNING_INTERVAL_MS });

  constructor(
    private readonly tenant: Tenant,
    private readonly distribution: RulesDistribution,
    private readonly hosting: Hosting,
    private readonly bus: Bus,
    private readonly clock: Clock,
    private readonly onNewAddresses: () => void,
  ) {}

  async deliver(rental: string): Promise<Requeue> {
    const nodeClaim = this.hosting.nodeClaim(rental);
    const update = this.distribution.send(rental, this.clock.now());
    if (!nodeClaim || !update) return;
    try {
      return await this.send(nodeClaim, update);
    } catch (error) {
      const behindMs = this.clock.now() - (this.distribution.behindSince(rental) ?? Infinity);
      if (behindMs > WARN_AFTER_MS) await this.warn(nodeClaim.metadata.name, messageOf(error));
      throw error;
    }
  }

  warn(node: string, cause: string): Promise<void> {
    return this.recordWarning(
      node,
      `The node keeps its last NetworkPolicy rules, and starts no new pod. ${cause}`,
    );
  }

  private async send(nodeClaim: NodeClaim, update: RulesUpdate): Promise<Requeue> {
    const rental = rentalUid(nodeClaim);
    const encoded = await encodeUpdate(update);
    if (encoded.length > MAX_NETWORK_RULES_LENGTH)
      throw new Error(`The rules take more than ${MAX_NETWORK_RULES_LENGTH} bytes when compressed.`);
    const request = { cluster: this.tenant.cluster, claimUid: rental, update: encoded };
    const { answer } = await this.bus.send('ebb.v1.gateway.network-rules', request);
    if (answer === undefined) {
      this.distribution.markUnsupported(rental);
      if (update.rules.hasPolicies)
        await this.recordWarning(
          nodeClaim.metadata.name,
          'The node was rented before Ebbtide enforced NetworkPolicies, so none applies to its pods until it is replaced.',
        );
      return { at: this.clock.now() + RESYNC_MS };
    }
    const { addresses, error } = JSON.parse(answer) as {
      addresses?: Record<string, unknown>;
      error?: unknown;
    };
    if (!addresses) throw new Error(`The node answered: ${String(error).slice(0, 500)}`);
    const hasNewAddresses = this.distribution.acknowledge(rental, update, addresses, this.clock.now());
    if (hasNewAddresses && update.rules.hasPolicies) this.onNewAddresses();
    const lacksAddress = Object.keys(update.rules.pods).some((uid) => !addresses[uid]);
    return { at: this.clock.now() + (lacksAddress ? ADDRESS_RETRY_MS : RESYNC_MS) };
  }

  private async recordWarning(name: string, message: string): Promise<void> {
    if (this.warned.has(name)) return;
    const uid = this.tenant.watch(Nodes).get(name)?.metadata?.uid;
    const notice = { type: 'Warning', reason: 'NetworkPolicyNotApplied', message } as const;
    await this.tenant.recordEvent(COMPONENT, { apiVersion: 'v1', kind: 'Node', name, uid }, notice);
    this.warned.set(name, true);
  }
}
