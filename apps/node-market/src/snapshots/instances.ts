import {
  COMMON_LABELS,
  LABELS,
  providerId,
  rentalUid,
  shapeLabels,
  zoneOf,
  type ComputeContract,
  type Instance,
  type NodeClaim,
  type NodeClaimSpec,
} from '@ebbtide/sdk';

/**
 * Lists every guest that may exist. A guest is listed from the creation of its NodeClaim until its teardown is done or
 * its bidder reports it gone, and also while it waits for adoption.
 */
export function instancesOf(claims: readonly NodeClaim[], orphans: readonly ComputeContract[]): Instance[] {
  return [
    ...claims
      .filter(({ status }) => status.teardown !== 'Done' && status.phase !== 'Lost')
      .sort((a, b) => a.spec.sequence - b.spec.sequence)
      .map((claim) => instance(claim.metadata.name, rentalUid(claim), claim.spec, claim.status.bidder)),
    ...orphans.flatMap(({ spec: { claim }, status }) =>
      claim.spec ? instance(claim.name, claim.uid, claim.spec, status.winner?.bidder) : [],
    ),
  ];
}

function instance(
  name: string,
  uid: string,
  { cluster, address, podCidr, shape }: NodeClaimSpec,
  bidder: string | undefined,
): Instance {
  return {
    name,
    providerId: providerId(cluster.id, uid),
    address,
    podCidr,
    labels: { ...topologyOf(bidder), ...shapeLabels(shape) },
  };
}

function topologyOf(bidder: string | undefined): Record<string, string> {
  return { [LABELS.region]: COMMON_LABELS[LABELS.region], ...(bidder && { [LABELS.zone]: zoneOf(bidder) }) };
}
