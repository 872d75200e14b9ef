import { KubeClient } from '@ebbtide/controller-kit';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, median, printLine, seconds } from '../figures';
import { until } from '../until';
import type { Rig } from './rig';
import { SLEEP_AFTER, wakeOurs, wakeStock, type WakeTimes } from './timed-wake';

const TARGETS = { listed: 1.05, pod: 1.25 };
const ROUNDS = 9;
const CLUSTER = 'bench';

type Round = Record<'ours' | 'atOnce' | 'later', WakeTimes>;

/** From the first request to a sleeping cluster, against starting the stock programs on data that they wrote before. */
export async function wake(rig: Rig): Promise<boolean> {
  const { signal } = rig;
  const stock = await rig.stock();
  const api = new KubeClient(stock.access);
  stock.startApiServer();
  await rig.create(CLUSTER, SLEEP_AFTER);
  await until("the baseline's API server", () => api.isReady(), signal);
  await stock.stop();
  await rig.asleep(CLUSTER);

  const rounds: Round[] = [];
  for (let count = 0; count <= ROUNDS; count++) {
    const round = {
      ours: await wakeOurs(rig, CLUSTER),
      atOnce: await wakeStock(stock, true, signal),
      later: await wakeStock(stock, false, signal),
    };
    const shown = Object.values(round).map(({ listed, pod }) => `${seconds(listed)} and ${seconds(pod)}`);
    say(
      `${count === 0 ? 'Warm-up, not counted' : 'Wake'}: ${shown[0] ?? ''}, baselines ${shown.slice(1).join(', ')}`,
    );
    if (count > 0) rounds.push(round);
  }

  printLine(`\ncontrol-plane:wake: from the first request. Medians and ranges, on ${hardware()}`);
  const figure = (title: string, key: keyof WakeTimes): boolean => {
    const of = (side: keyof Round): number[] => rounds.map((round) => round[side][key]);
    const faster = median(of('atOnce')) < median(of('later')) ? 'atOnce' : 'later';
    return compare(title, of('ours'), of(faster), TARGETS[key]);
  };
  const met = [figure('pod list', 'listed'), figure('new pod', 'pod')];
  printLine(
    "  Each baseline is the faster of starting the controllers at once, or at the API server's first answer.",
  );
  return met.every(Boolean);
}
