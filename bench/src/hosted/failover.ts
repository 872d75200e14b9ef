import { setTimeout as sleep } from 'node:timers/promises';
import { Leases, Pods, retryPeriodMs } from '@ebbtide/controller-kit';
import { Clusters, homeNamespace, SERVICES, type ServiceName } from '@ebbtide/sdk';
import { NAMESPACE } from '@ebbtide/testbed';
import { runAsRoot, say } from '@ebbtide/toolchain';
import type { Lease } from 'kubernetes-types/coordination/v1';
import { printLine, seconds, timeOf, verdictOf } from '../figures';
import { until } from '../until';
import { pidOf, podsOf, type Rig } from './rig';

const NAME = 'awake';
const OFFER_MS = 50;

/** The kubelet starts a killed leader again, and it may take its own Lease back. One that stands still is like one whose machine is gone. */
const ENDS = [
  { title: 'kill -9', signal: 'KILL', share: 1 },
  { title: 'standing still', signal: 'STOP', share: 1 },
  { title: 'clean stop', signal: 'TERM', share: 0.1 },
];

export async function failover(rig: Rig): Promise<boolean> {
  await rig.gateway.createCluster({ name: NAME, sleepAfter: 'never' });
  await until(
    'the cluster',
    async () => (await rig.gateway.getCluster(NAME)).status.phase === 'Ready',
    rig.signal,
    200,
  );
  const durationMs = ((await leaseOf(rig, 'gateway')).leaseDurationSeconds ?? 0) * 1_000;
  const lines = [];
  let allMet = true;
  for (const { title, signal, share } of ENDS) {
    const times = [];
    for (const service of SERVICES) times.push(await round(rig, service, signal));
    const limit = share * (durationMs + retryPeriodMs(durationMs));
    const met = Math.max(...times) <= limit;
    allMet &&= met;
    lines.push(
      `${title.padEnd(15)} ${seconds(Math.min(...times))} to ${seconds(Math.max(...times))}   limit ${seconds(limit)}   ${(Math.max(...times) / limit).toFixed(2)}×   ${verdictOf(met)}`,
    );
  }
  printLine(
    '\nhosted: from the end of a leader until work is done again, over the services, against the Lease',
  );
  lines.forEach((line) => printLine(line));
  return allMet;
}

async function round(rig: Rig, service: ServiceName, signal: string): Promise<number> {
  const areTwoReady = async (name: ServiceName): Promise<boolean> =>
    (await podsOf(rig, name)).map(({ status }) => status?.containerStatuses?.[0]?.ready).join() ===
    'true,true';
  // The last round's new pod would otherwise still be starting, on the same cores.
  for (const name of SERVICES)
    await until(`two replicas of ${name}`, () => areTwoReady(name), rig.signal, 200);
  await sleep(Math.random() * 2_000);
  const before = await leaseOf(rig, service);
  const pod = (await podsOf(rig, service)).find(({ metadata }) =>
    before.holderIdentity?.startsWith(`${metadata?.name ?? ''}_`),
  );
  const pid = pidOf(service, pod);
  const handOver = await timeOf(async () => {
    await runAsRoot("signal a pod's process", ['/bin/sh', '-c', `kill -${signal} ${pid}`]);
    await until(
      'a new leader',
      async () => (await leaseOf(rig, service)).leaseTransitions !== before.leaseTransitions,
      rig.signal,
    );
  });
  const time = handOver + (await timeOf(() => work(rig, service)));
  const heir =
    (await leaseOf(rig, service)).holderIdentity === before.holderIdentity ? 'itself' : 'its standby';
  say(`${service}, SIG${signal}: ${seconds(time)}. The Lease went to ${heir} after ${seconds(handOver)}`);
  // A new pod has no back-off.
  await rig.api.delete(Pods, pod?.metadata ?? {}, 1);
  return time;
}

/** Something that only the leader does. A Node is all that cloud-controller works on, so there its Lease counts. */
async function work({ gateway, api, installed, signal }: Rig, service: ServiceName): Promise<void> {
  if (service === 'scaler') await firstSuccess(() => gateway.explain(NAME), signal);
  if (service === 'node-market') await firstSuccess(() => gateway.listBidders(), signal);
  if (service === 'secrets') await firstSuccess(() => gateway.listSecrets(NAME), signal);
  if (service !== 'gateway') return;
  // Each generation of a Cluster is bootstrapped.
  const ref = { namespace: homeNamespace(installed.account), name: NAME };
  const { metadata } = await api.patch(Clusters, ref, {
    spec: { scaling: { hold: `${Date.now() % 100_000}ms` } },
  });
  const isTakenUp = async (): Promise<boolean> =>
    (await api.get(Clusters, ref))?.status.conditions?.find(({ type }) => type === 'TenantBootstrapped')
      ?.observedGeneration === metadata.generation;
  await until('the bootstrap', isTakenUp, signal);
}

/** An offer does not wait for the one before, which may have gone to the old leader. */
async function firstSuccess(work: () => Promise<unknown>, signal: AbortSignal): Promise<void> {
  let done = false;
  const offer = (): boolean => {
    if (!done)
      work().then(
        () => (done = true),
        () => undefined,
      );
    return done;
  };
  await until('the work', offer, signal, OFFER_MS);
}

async function leaseOf({ api }: Rig, service: ServiceName): Promise<NonNullable<Lease['spec']>> {
  return (await api.get(Leases, { namespace: NAMESPACE, name: `ebbtide-${service}` }))?.spec ?? {};
}
