import type { Hosting } from '@ebbtide/hosting';
import { isLive } from '@ebbtide/sdk';

/**
 * For a reconcile that every cluster may need at the same moment, such as after a restart. That reconcile must call
 * only the hosting API server, or one slow cluster would delay the others.
 */
export const MAX_CONCURRENT = 32;
const INTERVAL_MS_PER_NODE = 1;

/** The `minIntervalMs` of a reconcile that reads all of a cluster's NodeClaims whenever one of them changes. */
export function intervalByNodeCount(hosting: Hosting): (clusterId: string) => number {
  return (id) => hosting.nodeClaimsOf(id).filter(isLive).length * INTERVAL_MS_PER_NODE;
}
