import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { readIfPresent, readState, writeState } from '@ebbtide/files';

export interface Host {
  id: string;
  name: string;
}

export function thisHost(): Host {
  const machine = readIfPresent('/etc/machine-id')?.trim() || hostname();
  return { id: createHash('sha256').update(`ebbtide ${machine}`).digest('hex'), name: hostname() };
}

/**
 * Refuses a state directory of another host. Its pid files and ports are meaningless here, so each cluster would start
 * twice.
 */
export function bindStateDirToHost(stateDir: string, host: Host): void {
  const file = join(stateDir, 'host.json');
  const owner = readState<Host>(file);
  if (!owner) return writeState(file, host);
  if (owner.id === host.id) return;
  throw new Error(
    `EBBTIDE_STATE_DIR="${stateDir}" must be this host's own, and it belongs to ${owner.name}. If that host runs none of its control planes any more, delete ${file}.`,
  );
}
