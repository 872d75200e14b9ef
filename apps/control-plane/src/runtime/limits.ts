import type { ProgramName } from './runtime';

/** What the programs of one control plane may use together, in the `process` runtime. */
export interface Limits {
  memoryBytes: number;
  cores: number;
  /** Which of the two a cgroup enforces. For any other, each program gets the limit by itself. */
  byCgroup: { memory: boolean; cpu: boolean };
}

const LEAST_MEMORY_BYTES = 3 * 2 ** 30;
/** The API server and the controllers each hold the objects decoded, and a list holds them again. */
const MEMORY_A_STORED_BYTE = 12;
const MOST_CORES = 4;
/** Node maps half of this for code as it starts, and never uses it. */
const MAPPED_BY_NODE_BYTES = 2 ** 30;
/** Of the memory. Past its share a program collects garbage harder, so that only what is alive can get it killed. */
const HEAP_SHARES = { 'kube-apiserver': 0.5, 'kube-controller-manager': 0.3, 'kube-scheduler': 0.2 };

export function usualMemory(storageLimit: number): number {
  return Math.max(LEAST_MEMORY_BYTES, storageLimit * MEMORY_A_STORED_BYTE);
}

export function usualCores(hostCores: number): number {
  return Math.min(MOST_CORES, hostCores / 2);
}

/** The variables by which a Go program keeps to its limits. */
export function limitingEnv(
  program: ProgramName,
  { memoryBytes, cores, byCgroup }: Limits,
): Record<string, string> {
  if (program === 'etcd-proxy') return {};
  return {
    GOMEMLIMIT: String(Math.floor(memoryBytes * HEAP_SHARES[program])),
    ...(!byCgroup.cpu && { GOMAXPROCS: String(Math.ceil(cores)) }),
  };
}

/** The most that a program may map, where no cgroup limits its memory. */
export function dataLimitOf(program: ProgramName, { memoryBytes, byCgroup }: Limits): number | undefined {
  return byCgroup.memory ? undefined : memoryBytes + (program === 'etcd-proxy' ? MAPPED_BY_NODE_BYTES : 0);
}
