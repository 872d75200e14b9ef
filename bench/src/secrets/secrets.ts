import { say } from '@ebbtide/toolchain';
import { anonymousOf, processesNaming, pssOf } from '../control-plane/processes';
import { Rig } from '../control-plane/rig';
import { SLEEP_AFTER, wakeOurs, type WakeTimes } from '../control-plane/timed-wake';
import { compare, hardware, printLine, seconds, size } from '../figures';
import { SyncedCluster } from './synced-cluster';

const SYNC = { target: 2, rounds: 15 };
const WAKE = { target: 1.1, rounds: 9 };

export async function secrets(signal: AbortSignal): Promise<boolean> {
  if (!process.env['EBBTIDE_EXTERNAL_SECRETS']) {
    printLine('\nsecrets: NOT RUN. It needs EBBTIDE_EXTERNAL_SECRETS and EBBTIDE_ESO_BUNDLE.');
    return false;
  }
  return Rig.with(signal, async (rig) => {
    const cluster = await SyncedCluster.create(rig, 'with');
    printLine(`\nsecrets: medians and ranges, on ${hardware()}`);
    const synced = await compareSyncs(cluster).finally(() => cluster.close());
    const pids = processesNaming('\0--metrics-addr=0\0');
    printLine(`ESO's memory: ${size(pssOf(pids))} PSS, of which ${size(anonymousOf(pids))} is not shared`);
    return (await compareWakes(rig, cluster.name)) && synced;
  });
}

/** To the changed Secret, as a watch sees it. Programs are compared with programs, and calls with calls. */
async function compareSyncs(cluster: SyncedCluster): Promise<boolean> {
  const ways = ['byEbb', 'byVaultAndKubectl', 'bySdk', 'byVaultAndApi'] as const;
  const times = ways.map((): number[] => []);
  for (let round = 0; round <= SYNC.rounds; round++) {
    for (const [index, way] of ways.entries()) {
      const ms = await cluster[way](`${way}-${round}`);
      if (round > 0) times[index]?.push(ms);
    }
  }
  const [ebb = [], programs = [], sdk = [], calls = []] = times;
  const show = (ms: number): string => `${ms.toFixed(0)}ms`;
  return [
    compare('ebb', ebb, programs, SYNC.target, show),
    compare('SDK', sdk, calls, SYNC.target, show),
  ].every(Boolean);
}

async function compareWakes(rig: Rig, name: string): Promise<boolean> {
  await rig.gateway.updateCluster(name, { sleepAfter: SLEEP_AFTER });
  await rig.create('without', SLEEP_AFTER);
  for (const each of [name, 'without']) await rig.asleep(each);
  const rounds: [WakeTimes, WakeTimes][] = [];
  for (let round = 0; round <= WAKE.rounds; round++) {
    const pair: [WakeTimes, WakeTimes] = [await wakeOurs(rig, name), await wakeOurs(rig, 'without')];
    say(
      `${round === 0 ? 'Warm-up, not counted' : 'Wake'}: ${seconds(pair[0].listed)}, baseline ${seconds(pair[1].listed)}`,
    );
    if (round > 0) rounds.push(pair);
  }
  const figure = (title: string, key: keyof WakeTimes): boolean =>
    compare(
      title,
      rounds.map(([ours]) => ours[key]),
      rounds.map(([, plain]) => plain[key]),
      WAKE.target,
    );
  printLine('A wake with ESO, against one without:');
  return [figure('pod list', 'listed'), figure('new pod', 'pod')].every(Boolean);
}
