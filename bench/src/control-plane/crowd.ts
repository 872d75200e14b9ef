import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { Clusters } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, printLine, seconds, size, timeOf } from '../figures';
import { until } from '../until';
import { compareCensuses, SERVICES, takeCensus } from './census';
import { Copies, nameOfCopy } from './copies';
import { cpuMsOf } from './processes';
import { Rig } from './rig';
import { SLEEP_AFTER, wakeOurs, type WakeTimes } from './timed-wake';

const TARGET = 1.1;
export const FEW = 10;
const MANY = 10_000;
const ROUNDS = 7;
const CREATES = 2;
const SIZE_VARIABLE = 'BENCH_CROWD';

/** One stack is counted with 10 sleeping clusters and with 10,000. Its wakes take turns with a twin's, which keeps 10. */
export async function crowd(rig: Rig): Promise<boolean> {
  const many = crowdSize();
  const copies = await settle(rig);
  const before = await takeCensus(rig, FEW);
  await copies.growTo(many, rig.signal);
  await caughtUp(rig, many);
  const after = await takeCensus(rig, many);

  const { keys, bytes } = copies.stored;
  printLine(
    `\ncontrol-plane:crowd: ${many} sleeping clusters against ${FEW}, on ${hardware()}.${trialNote(many)}`,
  );
  printLine(`  Each has ${keys} keys in etcd, of ${size(bytes)} with their values.`);
  const free = compareCensuses(after, before);
  const fast = await Rig.with(rig.signal, async (twin) => {
    await settle(twin);
    return compareStarts(rig, twin, many);
  });
  return free && fast;
}

export function trialNote(many: number): string {
  return many === MANY ? '' : ` A TRIAL: the targets are set for ${MANY}.`;
}

export function crowdSize(): number {
  const given = process.env[SIZE_VARIABLE] ?? String(MANY);
  if (/^\d+$/.test(given) && Number(given) >= 100 && Number(given) <= MANY) return Number(given);
  throw new Error(
    `${SIZE_VARIABLE} must be a whole number from 100 to ${MANY}, not ${JSON.stringify(given)}.`,
  );
}

/** One real cluster, which has run a Deployment's controllers and gone to sleep, and nine copies of it. */
async function settle(rig: Rig): Promise<Copies> {
  const name = nameOfCopy(0);
  await rig.create(name, SLEEP_AFTER);
  await wakeOurs(rig, name);
  const copies = await Copies.of(rig, await rig.asleep(name));
  await copies.growTo(FEW, rig.signal);
  await caughtUp(rig, FEW);
  return copies;
}

/** Waits until the services have taken in the copies, and checks that all of them still sleep. */
export async function caughtUp(rig: Rig, count: number): Promise<void> {
  const pids = SERVICES.map((name) => rig.pid(name));
  const isQuiet = async (): Promise<boolean> => {
    const before = cpuMsOf(pids);
    await sleep(2_000);
    return cpuMsOf(pids) - before < 100;
  };
  await until('the services to go quiet', isQuiet, rig.signal);
  const hosting = new KubeClient(loadKubeconfig(rig.session.hostKubeconfig));
  const asleep = (await hosting.list(Clusters)).items.filter(({ status }) => status.reason === 'asleep');
  hosting.close();
  if (asleep.length !== count) throw new Error(`Only ${asleep.length} of ${count} clusters are asleep.`);
}

/** A copy has a new uid, so its first wake bootstraps it again. */
async function secondWake(rig: Rig, index: number): Promise<WakeTimes> {
  await wakeOurs(rig, nameOfCopy(index));
  return wakeOurs(rig, nameOfCopy(index));
}

/** Each round wakes another copy. */
async function compareStarts(crowded: Rig, twin: Rig, many: number): Promise<boolean> {
  const wakes = { many: [] as WakeTimes[], few: [] as WakeTimes[] };
  for (let round = 0; round <= ROUNDS; round++) {
    const among = await secondWake(crowded, Math.floor(((round + 1) * (many - 1)) / (ROUNDS + 1)));
    const alone = await secondWake(twin, round + 1);
    say(
      `${round === 0 ? 'Warm-up, not counted' : 'Wake'}: ${seconds(among.listed)}, baseline ${seconds(alone.listed)}`,
    );
    if (round === 0) continue;
    wakes.many.push(among);
    wakes.few.push(alone);
  }
  const creates = { many: [] as number[], few: [] as number[] };
  const create = async (rig: Rig, name: string): Promise<number> => {
    const ms = await timeOf(() => rig.create(name, SLEEP_AFTER));
    await rig.asleep(name);
    return ms;
  };
  for (let round = 0; round < CREATES; round++) {
    creates.many.push(await create(crowded, `new-${round}`));
    creates.few.push(await create(twin, `new-${round}`));
  }
  const figure = (title: string, key: keyof WakeTimes): boolean =>
    compare(
      title,
      wakes.many.map((times) => times[key]),
      wakes.few.map((times) => times[key]),
      TARGET,
    );
  const met = [figure('pod list', 'listed'), figure('new pod', 'pod')];
  compare('create', creates.many, creates.few);
  return met.every(Boolean);
}
