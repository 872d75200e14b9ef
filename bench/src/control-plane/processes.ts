import * as fs from 'node:fs';
import { cpus } from 'node:os';
import { sum } from '../figures';

/** The kernel reports CPU time in hundredths of a second. */
const TICK_MS = 10;

/** Those whose command line holds the text. */
export function processesNaming(text: string): number[] {
  return allProcesses().filter((pid) => read(pid, 'cmdline').includes(text));
}

/** Those of the processes whose cgroup's name holds the text. */
export function processesUnder(cgroup: string, pids: number[]): number[] {
  return pids.filter((pid) => read(pid, 'cgroup').includes(cgroup));
}

export function residentOf(pid: number): number {
  return bytesIn(pid, 'status', 'VmRSS');
}

export function childrenOf(parents: number[]): number[] {
  return allProcesses().filter((pid) => parents.includes(Number(statOf(pid)[1])));
}

/** Proportional set size: a page that several processes share is divided among them. */
export function pssOf(pids: number[]): number {
  return sum(pids.map((pid) => bytesIn(pid, 'smaps_rollup', 'Pss')));
}

/** Heaps and stacks, without the programs' files. */
export function anonymousOf(pids: number[]): number {
  return sum(pids.map((pid) => bytesIn(pid, 'smaps_rollup', 'Anonymous')));
}

/** The same by the kernel's counters, which are cheap enough to read while latency is measured. */
export function anonymousResidentOf(pids: number[]): number {
  return sum(pids.map((pid) => bytesIn(pid, 'status', 'RssAnon')));
}

/** The most that the process had resident during the work, by the kernel's own mark. */
export async function peakDuring(pid: number, work: () => Promise<unknown>): Promise<number> {
  fs.writeFileSync(`/proc/${pid}/clear_refs`, '5');
  await work();
  return bytesIn(pid, 'status', 'VmHWM');
}

export function cpuMsOf(pids: number[]): number {
  return sum(pids.flatMap((pid) => statOf(pid).slice(11, 13)).map(Number)) * TICK_MS;
}

/** Of all cores together, since the machine started. */
export function machineCpuMs(): number {
  return sum(cpus().map(({ times: { user, nice, sys, irq } }) => user + nice + sys + irq));
}

/** Connections and open files alike. */
export function descriptorsOf(pid: number): number {
  return fs.readdirSync(`/proc/${pid}/fd`).length;
}

function allProcesses(): number[] {
  return fs.readdirSync('/proc').map(Number).filter(Number.isInteger);
}

function bytesIn(pid: number, file: string, field: string): number {
  const found = new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(read(pid, file));
  if (!found) throw new Error(`Process ${pid} ended while it was being measured.`);
  return Number(found[1]) * 1_024;
}

/** The fields that follow the program's name. */
function statOf(pid: number): string[] {
  const stat = read(pid, 'stat');
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
}

/** Empty if the process has ended. */
function read(pid: number, file: string): string {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}
