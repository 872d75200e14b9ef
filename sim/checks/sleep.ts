import type { Request } from '../clusters/requests';
import { world } from '../world';
import { leftover } from './end-conditions';

// Each check returns what is still wrong, or nothing.

export function heldRequest(requests: Request[]): string | undefined {
  const held = requests.find(({ isHeld }) => isHeld);
  return held && `${held} is still held.`;
}

export function idleCost(): string | undefined {
  const { controlPlanes, volumeServers } = world.host;
  const node = leftover();
  if (node) return node;
  if (controlPlanes.running.size > 0) return 'A control plane still runs.';
  return volumeServers.running.size > 0 ? 'A volume server still runs.' : undefined;
}
