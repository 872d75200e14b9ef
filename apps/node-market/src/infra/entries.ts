import { formatSize } from '@ebbtide/market';
import { toUnits, type InfraEntry, type NodeClaim } from '@ebbtide/sdk';

const DEFAULT_DISK = '20Gi';

export function entryOf({ metadata: { uid, name }, spec: { shape } }: NodeClaim): InfraEntry {
  return {
    claimUid: uid,
    node: { name, shape: shape.name },
    contract: {
      cpus: shape.cpu,
      mem: formatSize(toUnits(shape.memory)),
      disk: formatSize(toUnits(shape.disk ?? DEFAULT_DISK)),
    },
    // The role is public, so it says nothing of the cluster.
    secrets: { role: `node-${uid}` },
  };
}
