export type Command = [program: string, ...args: string[]];

export interface Confinement {
  /** The folders of a cgroup to run in. */
  cgroup?: readonly string[];
  /** The most private memory that the process may map, for where no cgroup limits it. */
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
 * The command, as one of the first that the kernel kills when the host runs out of memory. It keeps its pid, and is
 * confined from its first instruction. It needs no privilege.
 */
export function expendable(command: Command, { cgroup = [], dataLimitBytes }: Confinement = {}): Command {
  const kibibytes = dataLimitBytes === undefined ? '' : String(Math.floor(dataLimitBytes / 1_024));
  return ['/bin/sh', '-c', SCRIPT, 'sh', kibibytes, ...cgroup, '--', ...command];
}
