import type { Cluster } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';

/** One run of a program for a cluster, described in the same way for both runtimes. */
export interface Program {
  cluster: Cluster;
  /** A running program with a different revision is replaced. */
  revision: string;
  args: string[];
  env: Record<string, string>;
  /** The program finds these in `WORKLOAD_FILES`. A changed file is rewritten without a restart. */
  files: Record<string, string>;
  /** The URLs of the only servers that it can call. */
  calls?: string[];
  /** The Volume whose disk is mounted at `WORKLOAD_DATA`. Such a program listens, and can make no calls. */
  volume?: { name: string; uid: string };
}

export interface ProgramState {
  revision: string | undefined;
  running: boolean;
  /** The address at which the program listens. */
  address?: HostPort;
  /** The URLs that this run has called, if the runtime can tell. */
  called?: ReadonlySet<string>;
  /** Why the program can't start, if the runtime knows. */
  obstacle?: string;
  /** The program's last exit. `how` completes a sentence that starts with the program's name. */
  lastEnd?: { how: string; cause: string | undefined };
}

/** Returns the cause if a line of a program's log says why it can't start. All other lines are discarded. */
export type CauseReader = (line: string) => string | undefined;

/**
 * Keeps one kind of program running, confined and unprivileged. There is one for each cluster, under the cluster's id,
 * or one for each Volume, under the Volume's name. Calls for the same id must not overlap.
 */
export interface ProgramRunner<P = Program> {
  /** The programs that have not been stopped, including those that an earlier run of the service started. */
  ids(): string[];

  /** Undefined unless the program has been started. */
  stateOf(id: string): ProgramState | undefined;

  /** Safe to repeat. A Volume's program starts only once the one before it is known to have exited. */
  run(id: string, program: P): Promise<void>;

  /** Safe to repeat. */
  stop(id: string): Promise<void>;

  onChange(handler: (id: string) => void): void;
}

/** Explains why a program is not working. Call it only for one that is known not to be. */
export function failureOf(name: string, state: ProgramState | undefined): string | undefined {
  const { obstacle, lastEnd } = state ?? {};
  const logged = lastEnd?.cause ? ` It logged: ${lastEnd.cause}` : '';
  return obstacle ?? (lastEnd && `${name} ${lastEnd.how}, and is being restarted.${logged}`);
}
