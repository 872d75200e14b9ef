import type { Cluster } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';

/** One run of a program for a cluster, as either runtime is given it. */
export interface Program {
  cluster: Cluster;
  /** A program of another revision is replaced. */
  revision: string;
  args: string[];
  env: Record<string, string>;
  /** It finds them in `WORKLOAD_FILES`. One that changes is rewritten, and the program goes on. */
  files: Record<string, string>;
  /** The URLs of the only servers that it can call. */
  calls?: string[];
  /** The Volume whose disk it finds in `WORKLOAD_DATA`. Such a program listens, and calls nothing. */
  volume?: { name: string; uid: string };
}

export interface ProgramState {
  revision: string | undefined;
  running: boolean;
  /** Where it listens. */
  address?: HostPort;
  /** The URLs that this run has called, if the runtime can tell. */
  called?: ReadonlySet<string>;
  /** What keeps it from starting. */
  obstacle?: string;
  /** Its last end. `how` completes a sentence that starts with its name. */
  lastEnd?: { how: string; cause: string | undefined };
}

/** Picks from a line of a program's log why it can't start. Every other line is dropped. */
export type CauseReader = (line: string) => string | undefined;

/**
 * Keeps one kind of program running, confined and unprivileged: one for each cluster, whose id is then the
 * program's, or one for each Volume, by its name. Calls for one id must not overlap.
 */
export interface ProgramRunner {
  /** Those that have not been stopped, whichever run of the service started them. */
  ids(): string[];

  /** Undefined unless it has been started. */
  stateOf(id: string): ProgramState | undefined;

  /** Safe to repeat. A Volume's program starts only once the one before it is known to have exited. */
  run(id: string, program: Program): Promise<void>;

  /** Safe to repeat. */
  stop(id: string): Promise<void>;

  onChange(handler: (id: string) => void): void;
}

/** Why a program does not work, for one that is known not to. */
export function failureOf(name: string, state: ProgramState | undefined): string | undefined {
  const { obstacle, lastEnd } = state ?? {};
  const said = lastEnd?.cause ? ` It last said: ${lastEnd.cause}` : '';
  return obstacle ?? (lastEnd && `${name} ${lastEnd.how}, and is started again.${said}`);
}
