import { pollUntil, within } from '@ebbtide/concurrency';
import { rentalUid, type Bus, type NodeClaim } from '@ebbtide/sdk';

/** The longest that collecting its logs may delay a node's release. */
const LIMIT_MS = 5_000;

/** Has the gateway store what a node's containers printed last. Throws if it could not do so in time. */
export async function collectLastLogs(bus: Pick<Bus, 'send'>, claim: NodeClaim): Promise<void> {
  const request = { cluster: claim.spec.cluster, claimUid: rentalUid(claim) };
  // NATS gives the command to any replica of the gateway, and only the leader collects.
  const isCollected = async (): Promise<boolean> =>
    (await bus.send('ebb.v1.gateway.collect-logs', request)).collected;
  if (!(await within(LIMIT_MS, pollUntil(isCollected, { timeoutMs: LIMIT_MS, intervalMs: 5 }))))
    throw new Error(`They were not stored within ${LIMIT_MS / 1_000}s.`);
}
