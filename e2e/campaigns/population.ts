import { expect } from '@jest/globals';
import { EbbtideError, LABELS, zoneOf, type GatewayClient } from '@ebbtide/sdk';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import { Bidders } from './bidders';
import { Database } from './database';
import { GuardedServer } from './guarded-server';
import { HibernatingSite } from './hibernating-site';
import type { Ledger } from './ledger';
import type { Subject } from './subject';
import { newAccount, Tenant } from './tenant';
import type { Work } from './work';

/** The cluster that always has work, and the nodes that it needs. */
export const LEAST_NODES = { steady: 2 };

export type Population = Awaited<ReturnType<typeof populate>>;

/** Three accounts, whose clusters are steady, hibernating, tidal, sleepy and short-lived, all at work. */
export async function populate(stack: Stack, work: Work, ledger: Ledger) {
  const bidders = await Bidders.mix(stack, ledger);
  const [second, third] = [await newAccount(stack, 'second'), await newAccount(stack, 'third')];
  const steady = await Tenant.create(stack, stack.api, { name: 'steady', hold: '0' });
  const tidal = await Tenant.create(stack, second, { name: 'tidal', hold: '0' });
  const sleepy = await Tenant.create(stack, third, { name: 'sleepy', sleepAfter: '2s' });
  const tenants = [steady, tidal, sleepy];

  await steady.scale(LEAST_NODES.steady);
  await eventually(() => steady.expectPods(LEAST_NODES.steady));
  const cluster = await TestCluster.open(stack, steady.name);
  const subjects: Subject[] = [
    ...tenants,
    bidders,
    await GuardedServer.deploy(cluster, steady.kube, work),
    await Database.deploy(cluster, work),
    await HibernatingSite.deploy(stack, work),
  ];
  const population = { accounts: [stack.api, second, third], tenants, subjects, lostClusters: 0 };

  for (const tenant of [steady, tidal]) work.keep(`writes to ${tenant.name}`, 300, () => tenant.write());
  for (const tenant of tenants)
    work.keep(`writes of ${tenant.name}'s secrets`, 1_500, () => tenant.writeSecret());
  work.keep('steady pods', 3_000, () => steady.expectPods(LEAST_NODES.steady));
  // A bidder that takes calls answers sooner, so the other wins only where its zone is asked for.
  const pinned = { name: 'pinned', nodeSelector: { [LABELS.zone]: zoneOf(bidders.recordsOnly) } };
  const scale = (replicas: number) => tidal.scale(replicas).then(() => tidal.scale(replicas, pinned));
  const tide = [() => scale(1), () => tidal.expectPods(2), () => scale(0), () => tidal.expectNoNodes()];
  work.keep('tides', 500, ...tide);
  work.keep(
    'sleeps',
    2_000,
    () => sleepy.write(),
    () => sleepy.expectAsleep(),
  );
  work.keep('short lives', 4_000, ...shortLife(third, 'brief', () => population.lostClusters++));
  return population;
}

/** The steps of a cluster's whole life. `lost` hears of one that is gone although its creation was acknowledged. */
function shortLife(api: GatewayClient, name: string, lost: () => void) {
  const unless = (code: string) => (error: unknown) => {
    if (!(error instanceof EbbtideError && error.code === code)) throw error;
  };
  return [
    () => api.createCluster({ name }).catch(unless('conflict')),
    async () => {
      const cluster = await api.getCluster(name).catch(unless('not-found'));
      if (cluster) expect(cluster.status).toMatchObject({ phase: 'Ready' });
      else lost();
    },
    () => api.deleteCluster(name).catch(unless('not-found')),
    async () => expect(await api.getCluster(name).catch(unless('not-found'))).toBeUndefined(),
  ];
}
