export type Command = [program: string, ...args: string[]];

export interface Confinement {
  /** The folders of a cgroup to run in. */
  cgroup?: readonly string[];
  /** The most private memory that the process may map. It is for hosts where no cgroup limits memory. */
  dataLimitBytes?: number;
}

const SCRIPT = [
  'set -e',
  'echo 1000 >/proc/self/oom_score_adj',
  '[ -z "$1" ] || ulimit -d "$1"',
  'shift',
  'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done',
  'shift',
  'exec "$@"',
].join('\n');

/**
 * Wraps a command so that the OOM killer picks it first. It keeps its pid, is confined from its first instruction, and
 * needs no privilege.
 */
export function expendable(command: Command, { cgroup = [], dataLimitBytes }: Confinement = {}): Command {
  const kibibytes = dataLimitBytes === undefined ? '' : String(Math.floor(dataLimitBytes / 1_024));
  return ['/bin/sh', '-c', SCRIPT, 'sh', kibibytes, ...cgroup, '--', ...command];
}
