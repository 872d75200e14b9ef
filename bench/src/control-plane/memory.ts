import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient } from '@ebbtide/controller-kit';
import type { Cluster } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, milliseconds, printLine, size } from '../figures';
import type { StockControlPlane } from '../stock-control-plane';
import { until } from '../until';
import { directAccess } from './direct-access';
import { compareLatencies } from './latency';
import { anonymousOf, cpuMsOf, pssOf } from './processes';
import type { Rig } from './rig';

const TARGET = 0.8;
const EACH_SIDE = 5;
const SETTLE_MS = 15_000;
const IDLE_MS = 30_000;

/** Five new control planes on each side, all running at once, so that both sides share the programs' pages alike. */
export async function memory(rig: Rig): Promise<boolean> {
  const pairs: { cluster: Cluster; stock: StockControlPlane }[] = [];
  while (pairs.length < EACH_SIDE) {
    say(`Starting pair ${pairs.length + 1} of ${EACH_SIDE}`);
    const [cluster, stock] = [await rig.create(`idle-${pairs.length}`, 'never'), await rig.stock()];
    const api = new KubeClient(stock.access);
    stock.startApiServer();
    await until("the baseline's API server", () => api.isReady(), rig.signal, 100);
    stock.startControllers();
    api.close();
    pairs.push({ cluster, stock });
  }
  await sleep(SETTLE_MS, undefined, { signal: rig.signal });
  const ours = pairs.map(({ cluster }) => rig.pidsOf(cluster));
  const theirs = pairs.map(({ stock }) => stock.pids());
  const planes = [...ours, ...theirs];
  if (ours.some((pids) => pids.length !== 4) || theirs.some((pids) => pids.length !== 3))
    throw new Error('A control plane does not run its three programs, and ours an etcd proxy.');
  const before = new Map(planes.map((pids) => [pids, cpuMsOf(pids)]));
  await sleep(IDLE_MS, undefined, { signal: rig.signal });
  const cpu = (pids: number[]): number => (cpuMsOf(pids) - (before.get(pids) ?? NaN)) / (IDLE_MS / 1_000);

  printLine(
    `\ncontrol-plane:memory: one awake, idle control plane, of ${EACH_SIDE} on each side. Medians and ranges, on ${hardware()}`,
  );
  printLine('  Only the baseline runs the PersistentVolume binder, which is off here for safety.');
  const met = compare('PSS', ours.map(pssOf), theirs.map(pssOf), TARGET, size);
  compare('unshared', ours.map(anonymousOf), theirs.map(anonymousOf), undefined, size);
  compare('CPU each 1s', ours.map(cpu), theirs.map(cpu), undefined, milliseconds);
  for (const { cluster, stock } of pairs.slice(0, 1)) {
    await compareLatencies(await directAccess(rig, cluster), stock.access, rig.signal);
  }
  return met;
}
