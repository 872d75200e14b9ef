import { isLive, waitingFor, type Explanation, type NodeClaim } from '@ebbtide/sdk';

const MAX_BIDDERS = 3;

/** The bidders that could not see the cluster's last request for bids, if that request found no bidder. */
export function unheardBy(claims: readonly NodeClaim[]): string[] {
  const [last] = claims
    .filter(({ status }) => status.winner ?? status.phase === 'Declined')
    .sort((a, b) => b.spec.sequence - a.spec.sequence);
  if (!last || last.status.winner) return [];
  return (last.status.passedOver ?? [])
    .filter(({ unheard }) => unheard)
    .slice(0, MAX_BIDDERS)
    .map(({ bidder, reason }) => `Bidder ${bidder} did not bid for ${last.metadata.name}: ${reason}.`);
}

/** Adds what each node that is not Ready yet waits for. */
export function withWaits(nodes: Explanation['nodes'], claims: readonly NodeClaim[]): Explanation['nodes'] {
  const waits = new Map(claims.filter(isLive).map((claim) => [claim.metadata.name, waitingFor(claim)]));
  return nodes.map((node) => ({ ...node, reason: `${node.reason} ${waits.get(node.node) ?? ''}`.trim() }));
}
