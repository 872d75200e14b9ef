import { expect } from '@jest/globals';
import { EbbtideError, type GatewayClient } from '@ebbtide/sdk';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import { newAccount, Tenant } from './tenant';
import type { Work } from './work';

export const STEADY = 'steady';

export type Population = Awaited<ReturnType<typeof populate>>;

/** Three accounts, whose clusters are steady, tidal, sleepy and short-lived, all at work. */
export async function populate(stack: Stack, work: Work) {
  const [second, third] = [await newAccount(stack, 'second'), await newAccount(stack, 'third')];
  const steady = await Tenant.create(stack, stack.api, { name: STEADY, hold: '0' });
  const tidal = await Tenant.create(stack, second, { name: 'tidal', hold: '0' });
  const sleepy = await Tenant.create(stack, third, { name: 'sleepy', sleepAfter: '2s' });
  const population = {
    accounts: [stack.api, second, third],
    tenants: [steady, tidal, sleepy],
    lostClusters: 0,
  };

  await steady.scale(1);
  await eventually(() => steady.expectPods(1));
  for (const tenant of [steady, tidal]) work.keep(`writes to ${tenant.name}`, 300, () => tenant.write());
  for (const tenant of population.tenants)
    work.keep(`writes of ${tenant.name}'s secrets`, 1_500, () => tenant.writeSecret());
  work.keep('steady pods', 3_000, () => steady.expectPods(1));
  const tide = [
    () => tidal.scale(2),
    () => tidal.expectPods(2),
    () => tidal.scale(0),
    () => tidal.expectNoNodes(),
  ];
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
