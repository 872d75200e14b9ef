import { createHash } from 'node:crypto';
import { isLive, shapeLabels, type Instance, type NodeClaim } from '@ebbtide/sdk';

export function instancesOf(claims: readonly NodeClaim[]): Instance[] {
  return claims
    .filter(isLive)
    .sort((a, b) => a.spec.sequence - b.spec.sequence)
    .map(({ metadata, spec, status }) => ({
      name: metadata.name,
      providerId: `ebbtide://${spec.cluster.id}/${metadata.uid}`,
      address: spec.address,
      podCidr: spec.podCidr,
      labels: { ...topologyOf(status.bidder), ...shapeLabels(spec.shape) },
    }));
}

/** A bidder's guests fail together, so each bidder is a zone. */
function topologyOf(bidder: string | undefined): Record<string, string> {
  const zone = bidder && `bidder-${createHash('sha256').update(bidder).digest('hex').slice(0, 12)}`;
  return { 'topology.kubernetes.io/region': 'market', ...(zone && { 'topology.kubernetes.io/zone': zone }) };
}
