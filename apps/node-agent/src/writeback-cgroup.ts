import { existsSync, writeFileSync } from 'node:fs';
import { GUEST } from '@ebbtide/node-bundle';
import type { DaemonSpec } from '@ebbtide/processes';

// Volumes' dirty pages are written back through the agent and its NBD clients. At the memory limit of a cgroup v1, these
// would wait for those very pages, for ever. So where the guest offers it, they run in a cgroup that has none.

const GUEST_CGROUP = '/sys/fs/cgroup/memory/cgroup.procs';
let hasJoined = false;

/** What the agent starts from then on is there too. */
export function joinWritebackCgroup(): void {
  if (hasJoined || !existsSync(GUEST.flushers)) return;
  writeFileSync(GUEST.flushers, String(process.pid));
  hasJoined = true;
}

/** For the node's other programs, which stay under the guest's limit whenever they are started. */
export function underGuestLimit(spec: DaemonSpec): DaemonSpec {
  if (!existsSync(GUEST.flushers)) return spec;
  return {
    ...spec,
    program: '/bin/sh',
    args: ['-c', `echo $$ >${GUEST_CGROUP}; exec "$@"`, 'sh', spec.program, ...spec.args],
  };
}
