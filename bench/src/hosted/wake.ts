import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '@ebbtide/clock';
import { Informer, KubeClient, loadKubeconfig, Pods } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/files';
import { isAsleep, LABELS } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, printLine, seconds, sum } from '../figures';
import { printSpans, spansFrom, type Spans } from '../spans';
import { until } from '../until';
import { BareApiServer } from './bare-api-server';
import type { Rig } from './rig';

const TARGET = 1.25;
const ROUNDS = 15;
const NAME = 'sleeper';
const PODS = '/api/v1/namespaces/default/pods';

export async function wake(rig: Rig): Promise<boolean> {
  const { api, gateway, signal } = rig;
  const bare = await BareApiServer.create(rig);
  await gateway.createCluster({ name: NAME, sleepAfter: '2s' });
  writeAtomically(join(rig.folder, NAME), await gateway.kubeconfig(NAME));
  const tenant = new KubeClient(loadKubeconfig(join(rig.folder, NAME)));
  const isStopped = async (): Promise<boolean> =>
    isAsleep(await gateway.getCluster(NAME)) &&
    (await api.list(Pods, { labelSelector: LABELS.clusterId })).items.length === 0;
  // A kubelet looks at its containers once a second, so each start gets a random place in that second.
  const pause = (): Promise<void> => sleep(1_000 + Math.random() * 1_000, undefined, { signal });

  const [ours, baseline]: [Spans[], Spans[]] = [[], []];
  // The first two rounds unpack the images on the nodes, and write the first data.
  for (let round = -2; round < ROUNDS; round++) {
    await until('the sleep', isStopped, signal, 200).then(pause);
    const theirs = await timeWake(api, () => bare.wake(PODS));
    await bare.sleep().then(pause);
    const mine = await timeWake(api, () => tenant.text(PODS, 120_000));
    say(
      `${round < 0 ? 'Warm-up, not counted' : 'Wake'}: ${seconds(total(mine))}, baseline ${seconds(total(theirs))}`,
    );
    if (round < 0) continue;
    ours.push(mine);
    baseline.push(theirs);
  }
  tenant.close();
  printLine(
    `\nhosted: a wake until the first list of pods, against scaling a bare API server from zero, on ${hardware()}`,
  );
  const met = compare('wake', ours.map(total), baseline.map(total), TARGET);
  printSpans('Where the time goes', ours, baseline);
  return met;
}

/** The wake's pod is the only one that is made meanwhile. */
async function timeWake(api: KubeClient, untilAnswered: () => Promise<unknown>): Promise<Spans> {
  const pods = new Informer(api, Pods, { warn: (): void => undefined }, new Clock());
  try {
    await pods.synced;
    const known = new Set(pods.list().map(({ metadata }) => metadata?.uid));
    let [made, addressed]: (number | undefined)[] = [];
    pods.onChange(({ metadata, status }) => {
      if (known.has(metadata?.uid)) return;
      made ??= performance.now();
      if (status?.podIP) addressed ??= performance.now();
    });
    const start = performance.now();
    await untilAnswered();
    const answered = performance.now();
    return spansFrom(start, {
      'pod made': made ?? answered,
      'its address reported': addressed ?? answered,
      'first answer': answered,
    });
  } finally {
    pods.stop();
  }
}

function total(spans: Spans): number {
  return sum(Object.values(spans));
}
