import { KubeClient } from '@ebbtide/controller-kit';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, printLine, seconds, timeOf } from '../figures';
import { until } from '../until';
import type { Rig } from './rig';

const TARGET = 1.5;
const ROUNDS = 5;

/** From the call that creates a cluster to Ready, against a stock API server alone, from no data to `/readyz`. */
export async function create(rig: Rig): Promise<boolean> {
  const ours: number[] = [];
  const bare: number[] = [];
  for (let count = 0; count <= ROUNDS; count++) {
    const name = `round-${count}`;
    const created = await timeOf(() => rig.create(name, 'never'));
    await rig.gateway.deleteCluster(name);
    await until(
      `${name} to go`,
      async () => (await rig.gateway.listClusters()).length === 0,
      rig.signal,
      100,
    );

    const stock = await rig.stock();
    const api = new KubeClient(stock.access);
    const started = await timeOf(() => {
      stock.startApiServer();
      return until("the baseline's API server", () => api.isReady(), rig.signal, 40);
    });
    api.close();
    await stock.stop();

    say(
      `${count === 0 ? 'Warm-up, not counted' : 'Create'}: ${seconds(created)}, baseline ${seconds(started)}`,
    );
    if (count === 0) continue;
    ours.push(created);
    bare.push(started);
  }
  printLine(
    `\ncontrol-plane:create: against a bare API server's start. Medians and ranges, on ${hardware()}`,
  );
  return compare('to Ready', ours, bare, TARGET);
}
