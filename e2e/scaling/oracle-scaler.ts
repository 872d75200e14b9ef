import { afterRenting, NO_MEMORY, plan, priceOf, type ExistingNode, type Plan } from '@ebbtide/planner';
import type { OracleCluster } from './oracle-cluster';
import type { Scenario } from './oracle-scenario';

const BOOT_MS = 5_000;
const HOUR_MS = 3_600_000;
const MAX_ROUNDS = 60;

/** Carries out plan after plan, on a clock of its own, and remakes evicted pods as their controllers would. */
export class OracleScaler {
  /** What was done, to read when a test fails. */
  readonly log: string[] = [];
  nodes: ExistingNode[] = [];
  private rentals = 0;
  /** The price when the last consolidation for this demand was begun. */
  private consolidatedAt = Infinity;
  /** As written, by name. */
  private readonly wanted: Map<string, any>;
  /** As the scheduler left them, by name. */
  private readonly refused = new Map<string, any>();
  private memory = NO_MEMORY;
  private now = 0;

  constructor(
    private readonly cluster: OracleCluster,
    private readonly scenario: Scenario,
  ) {
    this.wanted = new Map(scenario.pods.map((pod) => [pod.metadata.name, pod]));
  }

  get waiting(): any[] {
    const bound = new Set(this.cluster.pods.map(({ metadata }) => metadata.name));
    return [...this.wanted.values()].filter(({ metadata }) => !bound.has(metadata.name));
  }

  async dropEveryOtherPod(): Promise<void> {
    const dropped = [...this.wanted.values()].filter((_, index) => index % 2 === 0);
    for (const { metadata } of dropped) this.wanted.delete(metadata.name);
    this.log.push(`drop ${dropped.map(({ metadata }) => metadata.name).join()}`);
    this.consolidatedAt = Infinity;
    await this.cluster.remove(dropped);
    await this.schedule();
  }

  /** Returns the last plan, once an hour has passed in which nothing was done or due. */
  async comeToRest(): Promise<Plan> {
    for (let round = 0, calmSince = this.now; round < MAX_ROUNDS; round++) {
      const waiting = this.waiting.map((pod) => this.refused.get(pod.metadata.name) ?? pod);
      const state = { ...this.scenario, nodes: this.nodes, pods: [...this.cluster.pods, ...waiting] };
      const next = plan(state, this.now, this.memory);
      if (await this.carryOut(next)) calmSince = this.now += BOOT_MS;
      else if (next.requeueAt === undefined && this.now >= calmSince + HOUR_MS) return next;
      else this.now = next.requeueAt ?? this.now + HOUR_MS;
    }
    throw new Error(`It does not come to rest:\n${this.log.join('\n')}`);
  }

  /** Returns whether anything changed. */
  private async carryOut(next: Plan): Promise<boolean> {
    const { cluster, scenario, now } = this;
    this.checkProgress(next);
    const released = next.release.map(({ node }) => node);
    for (const { node, reason, evict } of next.release) {
      this.log.push(`${now / 1_000}s release ${node}: ${reason}`);
      const own = cluster.pods.filter(
        (pod) => pod.spec.nodeName === node && this.wanted.has(pod.metadata.name),
      );
      if (own.length > 0 && !evict) throw new Error(`${node} is released as idle, and has work.`);
    }
    await cluster.removeNodes(released);
    this.nodes = this.nodes.filter(({ name }) => !released.includes(name));

    const coming = this.nodes.filter(({ state }) => state === 'launching');
    for (const [index, node] of (await cluster.addNodes(coming, scenario)).entries())
      Object.assign(coming[index], { state: 'ready', node });

    const claims = [...next.rent, ...(next.successor ? [next.successor] : [])].map((order): ExistingNode => {
      const [name, replaces] = [`node-${++this.rentals}`, 'replaces' in order ? order.replaces : undefined];
      const purpose = 'pods' in order ? order.pods : replaces;
      this.log.push(
        `${now / 1_000}s rent ${name}, ${order.shape} ${order.zone ?? ''} for ${purpose?.join()}`,
      );
      const shape = scenario.shapes.find((each) => each.name === order.shape)!;
      return { name, shape, zone: order.zone, state: 'launching', requestedAt: now, replaces };
    });
    this.nodes.push(...claims);
    if (this.nodes.length > scenario.maxNodes) throw new Error('The node cap is passed.');
    // Each pod may cost a node, another if the scheduler strands it, and a successor, in each of two phases.
    if (this.rentals > 6 * scenario.pods.length)
      throw new Error(`It rents again and again:\n${this.log.join('\n')}`);
    this.memory = afterRenting(
      next,
      claims.map(({ name }) => name),
      now,
    );
    if (released.length + coming.length > 0) await this.schedule();
    return released.length + coming.length + claims.length > 0;
  }

  private checkProgress({ successor, release }: Plan): void {
    const replaced = this.nodes.flatMap(({ replaces = [] }) => replaces);
    if (!successor && !release.some(({ node, evict }) => evict && !replaced.includes(node))) return;
    const price = priceOf(this.nodes);
    if (price >= this.consolidatedAt)
      throw new Error(`It consolidates again, though the last time saved nothing:\n${this.log.join('\n')}`);
    this.consolidatedAt = price;
  }

  /** Until the scheduler binds no more. A refusal stands for a pod's twins until something is bound. */
  private async schedule(): Promise<void> {
    const refusals = new Map<object, any>();
    for (let before = Infinity; this.waiting.length < before;) {
      before = this.waiting.length;
      for (const pod of this.waiting) {
        const { name } = pod.metadata;
        const judged = refusals.get(pod.spec) ?? (await this.cluster.offer(pod));
        if (judged.spec.nodeName) {
          this.log.push(`  ${name} is bound to ${judged.spec.nodeName}`);
          refusals.clear();
        } else {
          refusals.set(pod.spec, judged);
          this.refused.set(name, { ...judged, metadata: { ...judged.metadata, name } });
        }
      }
    }
  }
}
