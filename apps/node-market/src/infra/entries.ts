import { formatSize } from '@ebbtide/market';
import {
  DEFAULT_DISK,
  rentalUid,
  toUnits,
  type ComputeContractSpec,
  type InfraEntry,
  type NodeClaim,
} from '@ebbtide/sdk';

export function contractSpecOf(claim: NodeClaim): ComputeContractSpec {
  const { cluster, account, shape, expiresAt } = claim.spec;
  const uid = rentalUid(claim);
  return {
    cluster,
    account,
    claim: { name: claim.metadata.name, uid, spec: claim.spec },
    // The role appears in public records, so it must reveal nothing about the cluster.
    role: `node-${uid}`,
    size: {
      cpus: shape.cpu,
      mem: formatSize(toUnits(shape.memory)),
      disk: formatSize(toUnits(shape.disk ?? DEFAULT_DISK)),
      expiresAt,
    },
  };
}

export function entryOf(claim: NodeClaim): InfraEntry {
  const { role, size } = contractSpecOf(claim);
  return {
    claimUid: rentalUid(claim),
    node: { name: claim.metadata.name, shape: claim.spec.shape.name },
    contract: size,
    secrets: claim.spec.adopts ? undefined : { role },
  };
}
