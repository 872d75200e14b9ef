import { paced, type Requeue } from '@ebbtide/controller-kit';
import type { Hosting } from '@ebbtide/hosting';
import { isLive } from '@ebbtide/sdk';
import pLimit from 'p-limit';

const AT_ONCE = 32;
const REST_MS_A_NODE = 1;

/**
 * For a pass that every cluster may need at the same moment, as after a start. It must call only the hosting
 * API server, or one cluster's trouble would hold back the others.
 */
export function fewAtOnce<T>(pass: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const limit = pLimit(AT_ONCE);
  return (key) => limit(pass, key);
}

/** For a pass over all the claims of a cluster, which a change to any of them asks for. */
export function pacedByNodes(hosting: Hosting, pass: (clusterId: string) => Promise<Requeue>): typeof pass {
  return paced((id) => hosting.claimsOf(id).filter(isLive).length * REST_MS_A_NODE, pass);
}
