import { readFileSync, renameSync } from 'node:fs';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/files';
import { up, type StackFolder } from '@ebbtide/local-stack';
import { GatewayClient, timeOfStep, type NodeClaim } from '@ebbtide/sdk';
import { readArchive, type StoredBundle } from '@ebbtide/node-bundle';
import { defaultMinor } from '@ebbtide/toolchain';
import { spansFrom, type Spans } from '../spans';
import { timePod, type PodTimes } from './timed-pod';

const CLUSTER = 'bench';

export interface RentedRound {
  rented: PodTimes;
  claim: NodeClaim;
}

/** Starts a stack with one cluster. Resolves to a function that times a pod there, and waits for its node's release. */
export async function startRentedCluster(
  stack: StackFolder,
  signal: AbortSignal,
  recordsOnly = false,
): Promise<(podName: string) => Promise<RentedRound>> {
  const { session } = await up(stack, { bidders: 1, egress: false, recordsOnly, signal });
  const gateway = new GatewayClient({ ...session, ca: readFileSync(session.caFile, 'utf8') });
  await gateway.createCluster({ name: CLUSTER, hold: '0' });
  await gateway.until(
    CLUSTER,
    (change) => change.type === 'cluster' && change.cluster.status.phase === 'Ready',
    signal,
  );
  writeAtomically(stack.run('bench.kubeconfig'), await gateway.kubeconfig(CLUSTER));
  const tenant = new KubeClient(loadKubeconfig(stack.run('bench.kubeconfig')));
  let count = 0;
  return async (podName) => ({
    rented: await timePod(tenant, podName),
    claim: await released(gateway, ++count, signal),
  });
}

export function bundleOf(stack: StackFolder): Promise<StoredBundle> {
  return readArchive(stack.run('versions', defaultMinor(), 'node-bundle.tgz'));
}

/** From now on, each guest downloads the bundle. */
export function removeFromCache(stack: StackFolder, { sha256 }: StoredBundle): void {
  renameSync(stack.run('guest-cache/sha256', sha256), stack.run('uncached'));
}

function released(gateway: GatewayClient, sequence: number, signal: AbortSignal): Promise<NodeClaim> {
  return gateway.until(
    CLUSTER,
    (change) =>
      change.type === 'claim' &&
      change.claim.spec.sequence === sequence &&
      change.claim.status.phase === 'Released' &&
      change.claim,
    AbortSignal.any([signal, AbortSignal.timeout(60_000)]),
  );
}

export function total({ created, ready }: PodTimes): number {
  return ready - created;
}

export function rentedSpans({ rented, claim: { status } }: RentedRound): Spans {
  const at = (step: Parameters<typeof timeOfStep>[1]): number => timeOfStep(status, step) ?? NaN;
  return podSpans(rented, {
    'plan, claim, RFP': at('rfp'),
    'bid made and checked': at('bid'),
    'accept written': at('accept'),
    'guest booted and joined': at('joined'),
  });
}

export function podSpans(times: PodTimes, market: Record<string, number>): Spans {
  return spansFrom(times.created, {
    ...market,
    'Node registered': times.registered,
    'node Ready': times.nodeReady,
    'pod bound': times.bound,
    'pod Ready': times.ready,
  });
}
