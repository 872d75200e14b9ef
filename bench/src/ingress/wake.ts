import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '@ebbtide/clock';
import { Informer, isNodeReady, KubeClient, Nodes, Pods } from '@ebbtide/controller-kit';
import { listGuests } from '@ebbtide/local-stack';
import { timeOfStep, type NodeClaim } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { machineCpuMs } from '../control-plane/processes';
import type { Rig } from '../control-plane/rig';
import { compare, printLine, seconds } from '../figures';
import { isPodReady, timePod } from '../first-pod/timed-pod';
import { printSpans, type Spans } from '../spans';
import { until } from '../until';
import { Application } from './application';
import { fileServer } from './servers';

const TARGETS = { plain: 1.3, volume: 1.5 };
const ROUNDS = 5;
const AWAKE = 'awake';

/** `total` and each milestone are in milliseconds from the start. */
interface Timeline {
  total: number;
  /** What all of the machine's cores spent meanwhile. */
  cpuMs: number;
  milestones: Spans;
}

/** From a request for a hibernating cluster to its answer, against the first pod of an awake cluster with no nodes. */
export async function wake(rig: Rig): Promise<boolean> {
  const plain = await Application.deploy(rig, 'plain', fileServer(false));
  await plain.hibernate();
  const withVolume = await Application.deploy(rig, 'volume', fileServer(true));
  await withVolume.hibernate();
  await rig.create(AWAKE, 'never', { hold: '0', backups: { every: '0' } });
  const api = new KubeClient(await rig.access(AWAKE));
  const times = { plain: [] as Timeline[], volume: [] as Timeline[], firstPod: [] as Timeline[] };
  try {
    // The two deployments have warmed the bidder's caches, and this warms the baseline's cluster.
    await timeFirstPod(rig, api, 'warm-up');
    for (let round = 0; round < ROUNDS; round++) {
      times.plain.push(await timeWake(plain));
      times.firstPod.push(await timeFirstPod(rig, api, `round-${round}`));
      times.volume.push(await timeWake(withVolume));
      const shown = Object.entries(times).map(
        ([side, each]) => `${side} ${seconds(each[round]?.total ?? NaN)}`,
      );
      say(`Wake: ${shown.join(', ')}`);
    }
  } finally {
    api.close();
  }

  const totals = (side: Timeline[]): number[] => side.map(({ total }) => total);
  const milestones = (side: Timeline[]): Spans[] => side.map((each) => each.milestones);
  printLine('  From hibernation to the first answer, against the first pod of an awake cluster:');
  const met = [
    compare('no volume', totals(times.plain), totals(times.firstPod), TARGETS.plain),
    compare('volume', totals(times.volume), totals(times.firstPod), TARGETS.volume),
  ];
  printLine("  The machine's CPU time during those:");
  const cpu = (side: Timeline[]): number[] => side.map(({ cpuMs }) => cpuMs);
  compare('no volume', cpu(times.plain), cpu(times.firstPod));
  compare('volume', cpu(times.volume), cpu(times.firstPod));
  printSpans('Time from the start, no volume', milestones(times.plain), milestones(times.firstPod));
  printSpans('Time from the start, volume', milestones(times.volume), milestones(times.firstPod));
  return met.every(Boolean);
}

async function timeFirstPod(rig: Rig, api: KubeClient, name: string): Promise<Timeline> {
  let before = NaN;
  const noteStart = (): Promise<void> => Promise.resolve(void (before = machineCpuMs()));
  const { created, registered, nodeReady, bound, ready } = await timePod(api, name, noteStart);
  const cpuMs = machineCpuMs() - before;
  const claim = await lastClaim(rig, AWAKE);
  const isGone = async (): Promise<boolean> =>
    listGuests(rig.stack).length === 0 && (await lastClaim(rig, AWAKE))?.status.phase === 'Released';
  await until("the baseline's node to be released", isGone, rig.signal, 100);
  return timeline(created, ready, cpuMs, claim, {
    'Node registered': registered,
    'node Ready': nodeReady,
    'pod bound': bound,
    'pod Ready': ready,
  });
}

/** The cluster hibernates before and afterwards. */
async function timeWake(application: Application): Promise<Timeline> {
  const { rig, name } = application;
  const api = new KubeClient(await rig.access(name));
  // The scheduler's and the kubelet's timers would otherwise meet every round in the same phase.
  await sleep(Math.random() * 500);
  const seen: Spans = {};
  const [started, before] = [Date.now(), machineCpuMs()];
  const [answered, stopWatching] = await Promise.all([
    application.ask().then(() => Date.now()),
    // A watch is use too, so it starts only when the request has woken the control plane.
    rig.ready(name).then(() => watchMilestones(api, seen)),
  ]);
  const cpuMs = machineCpuMs() - before;
  stopWatching();
  api.close();
  const claim = await lastClaim(rig, name);
  await application.hibernate();
  return timeline(started, answered, cpuMs, claim, { ...seen, answered });
}

/** Notes when each milestone is first seen. Returns a function that ends the watches. */
function watchMilestones(api: KubeClient, seen: Spans): () => void {
  const note = (milestone: string): number => (seen[milestone] ??= Date.now());
  const quiet = { warn: (): void => undefined };
  const [pods, nodes] = [
    new Informer(api, Pods, quiet, new Clock()),
    new Informer(api, Nodes, quiet, new Clock()),
  ];
  note('control plane Ready');
  nodes.onChange((node) => note('Node registered') && isNodeReady(node) && note('node Ready'));
  pods.onChange((pod) => pod.spec?.nodeName && note('pod bound') && isPodReady(pod) && note('pod Ready'));
  return () => (pods.stop(), nodes.stop());
}

async function lastClaim(rig: Rig, cluster: string): Promise<NodeClaim | undefined> {
  return (await rig.gateway.listNodes(cluster)).sort((a, b) => a.spec.sequence - b.spec.sequence).at(-1);
}

function timeline(
  start: number,
  end: number,
  cpuMs: number,
  claim: NodeClaim | undefined,
  later: Spans,
): Timeline {
  const at = (step: Parameters<typeof timeOfStep>[1]): number => timeOfStep(claim?.status ?? {}, step) ?? NaN;
  const times = {
    'RFP written': at('rfp'),
    'accept written': at('accept'),
    'guest joined': at('joined'),
    ...later,
  };
  return {
    total: end - start,
    cpuMs,
    milestones: Object.fromEntries(Object.entries(times).map(([name, time]) => [name, time - start])),
  };
}
