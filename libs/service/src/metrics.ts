import { Counter, Gauge, Histogram, Registry } from 'prom-client';

// Every label takes its values from a fixed list. None names a cluster, an account, a node or a bidder.

const PREFIX = 'ebbtide_';
const SECONDS = [0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600];

export const registry = new Registry();
const registers = [registry];

export function counter<L extends string>(name: string, help: string, labelNames: L[]): Counter<L> {
  return new Counter({ name: PREFIX + name, help, labelNames, registers });
}

export function histogram<L extends string>(name: string, help: string, labelNames: L[]): Histogram<L> {
  return new Histogram({ name: PREFIX + name, help, labelNames, buckets: SECONDS, registers });
}

/** `read` is called at each scrape. */
export function gauge<L extends string>(
  name: string,
  help: string,
  labelNames: L[],
  read: (set: (labels: Partial<Record<L, string>>, value: number) => void) => void | Promise<void>,
): void {
  registry.removeSingleMetric(PREFIX + name);
  new Gauge({
    name: PREFIX + name,
    help,
    labelNames,
    registers,
    collect() {
      this.reset();
      return read((labels, value) => this.set(labels, value));
    },
  });
}

/** A gauge that counts objects by state. `states` returns the state of each object. */
export function countByState(name: string, help: string, label: string, states: () => string[]): void {
  gauge(name, help, [label], (set) => {
    for (const [state, all] of Map.groupBy(states(), String)) set({ [label]: state }, all.length);
  });
}
