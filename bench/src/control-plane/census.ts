import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { listProcesses } from '@ebbtide/local-stack';
import { printLine, size, sum, verdictOf } from '../figures';
import { inspect } from './inspect';
import { anonymousOf, childrenOf, cpuMsOf, descriptorsOf, processesNaming, pssOf } from './processes';
import type { Rig } from './rig';

export const SERVICES = ['gateway', 'control-plane', 'scaler', 'node-market', 'cloud-controller', 'secrets'];
const STORES = ['kube-apiserver', 'etcd'];
const IDLE_MS = 10_000;
/** Pools of connections and their idle timers come and go. One for each cluster would be a hundred times this. */
const SLACK = 0.01;
const LEAST_SLACK = 10;

/** What a stack holds while all its clusters sleep. */
export interface Census {
  clusters: number;
  counts: Record<'processes' | 'descriptors' | 'timers', number>;
  bytes: Record<string, number>;
  cpuMsEachSecond: Record<string, number>;
}

export async function takeCensus(rig: Rig, clusters: number): Promise<Census> {
  const names = [...SERVICES, ...STORES];
  const cpu = (name: string): number => cpuMsOf([rig.pid(name)]);
  const before = new Map(names.map((name) => [name, cpu(name)]));
  await sleep(IDLE_MS, undefined, { signal: rig.signal });
  const cpuMsEachSecond = Object.fromEntries(
    names.map((name) => [name, (cpu(name) - (before.get(name) ?? NaN)) / (IDLE_MS / 1_000)]),
  );
  const own = listProcesses(rig.stack).map(({ pid }) => pid);
  const processes = new Set([...own, ...childrenOf(own), ...processesNaming(rig.stack.path)]).size;
  const descriptors = sum([...names, 'nats'].map((name) => descriptorsOf(rig.pid(name))));

  const bytes: Census['bytes'] = {};
  let timers = 0;
  for (const name of SERVICES) {
    bytes[`${name}, PSS`] = pssOf([rig.pid(name)]);
    const inside = await inspect(rig.pid(name), rig.signal);
    bytes[`${name}, live heap`] = inside.heapBytes;
    timers += inside.timers;
  }
  bytes['hosting API server, heap and stacks'] = anonymousOf([rig.pid('kube-apiserver')]);
  bytes['etcd, heap and stacks'] = anonymousOf([rig.pid('etcd')]);
  bytes["etcd's file, which it maps"] = statSync(rig.stack.data('etcd/member/snap/db')).size;
  return { clusters, counts: { processes, descriptors, timers }, bytes, cpuMsEachSecond };
}

/** Prints what each added cluster costs. Returns false if it costs a process, a connection or a timer. */
export function compareCensuses(many: Census, few: Census): boolean {
  const added = many.clusters - few.clusters;
  const row = (title: string, ...cells: (string | number)[]): void =>
    printLine(`  ${title.padEnd(38)}${cells.map((cell) => String(cell).padStart(13)).join('')}`);
  row('Asleep', many.clusters, few.clusters, 'each');
  const met = (['processes', 'descriptors', 'timers'] as const).map((name) => {
    const allowed = name === 'processes' ? 0 : Math.max(LEAST_SLACK, Math.floor(added * SLACK));
    const more = many.counts[name] - few.counts[name];
    const verdict = `   target: at most ${allowed} more in all: ${verdictOf(more <= allowed)}`;
    row(name, many.counts[name], few.counts[name], (more / added).toFixed(3), verdict);
    return more <= allowed;
  });
  for (const [name, bytes] of Object.entries(many.bytes)) {
    const base = few.bytes[name] ?? NaN;
    row(name, size(bytes), size(base), size((bytes - base) / added));
  }
  for (const [name, ms] of Object.entries(many.cpuMsEachSecond))
    row(
      `${name}, idle CPU each 1s`,
      `${ms.toFixed(0)}ms`,
      `${few.cpuMsEachSecond[name]?.toFixed(0) ?? ''}ms`,
    );
  return met.every(Boolean);
}
