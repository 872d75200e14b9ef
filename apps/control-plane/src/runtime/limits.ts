import type { ProgramName } from './runtime';

/** What the programs of one control plane may use together, in the `process` runtime. */
export interface Limits {
  memoryBytes: number;
  cores: number;
  /** Which limits a cgroup enforces. A limit that no cgroup enforces is applied to each program separately. */
  byCgroup: { memory: boolean; cpu: boolean };
}

const MIN_MEMORY_BYTES = 3 * 2 ** 30;
/** Memory per byte in etcd. The API server and the controllers each cache decoded objects, and a list copies them. */
const MEMORY_PER_STORED_BYTE = 12;
const MAX_CORES = 4;
/** Extra address space for Node, which maps half of this for code at its start and never uses it. */
const MAPPED_BY_NODE_BYTES = 2 ** 30;
/** Each program's GOMEMLIMIT as a share of the memory limit, so that garbage alone can't get it killed. */
const HEAP_SHARES = { 'kube-apiserver': 0.5, 'kube-controller-manager': 0.3, 'kube-scheduler': 0.2 };

export function defaultMemory(storageLimit: number): number {
  return Math.max(MIN_MEMORY_BYTES, storageLimit * MEMORY_PER_STORED_BYTE);
}

export function defaultCores(hostCores: number): number {
  return Math.min(MAX_CORES, hostCores / 2);
}

/** The environment variables that make a Go program respect its limits. */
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

/** The program's RLIMIT_DATA, which is set only where no cgroup limits its memory. */
export function dataLimitOf(program: ProgramName, { memoryBytes, byCgroup }: Limits): number | undefined {
  return byCgroup.memory ? undefined : memoryBytes + (program === 'etcd-proxy' ? MAPPED_BY_NODE_BYTES : 0);
}
