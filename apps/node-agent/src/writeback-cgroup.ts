import { existsSync, writeFileSync } from 'node:fs';
import { GUEST } from '@ebbtide/node-bundle';
import type { DaemonSpec } from '@ebbtide/processes';

// The agent and its NBD clients write back the volumes' dirty pages. At the memory limit of a v1 cgroup, they would
// deadlock waiting for those same pages. So, if the provider offers one, they run in a cgroup with no memory limit.

const GUEST_CGROUP = '/sys/fs/cgroup/memory/cgroup.procs';
let hasJoined = false;

/**
 * Moves the agent to the provider's cgroup that has no memory limit, if there is one. The processes that the agent
 * starts afterwards inherit that cgroup.
 */
export function joinWritebackCgroup(): void {
  if (hasJoined || !existsSync(GUEST.flushers)) return;
  writeFileSync(GUEST.flushers, String(process.pid));
  hasJoined = true;
}

/** Makes one of the node's other programs run under the guest's memory limit, whichever cgroup the agent is in. */
export function underGuestLimit(spec: DaemonSpec): DaemonSpec {
  if (!existsSync(GUEST.flushers)) return spec;
  return {
    ...spec,
    program: '/bin/sh',
    args: ['-c', `echo $$ >${GUEST_CGROUP}; exec "$@"`, 'sh', spec.program, ...spec.args],
  };
}
