import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient, loadKubeconfig, Pods } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/host';
import { isAsleep, LABELS } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, printLine, seconds, timeOf } from '../figures';
import { until } from '../until';
import { BareApiServer } from './bare-api-server';
import type { Rig } from './rig';

const TARGET = 1.25;
const ROUNDS = 9;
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

  const [ours, baseline]: [number[], number[]] = [[], []];
  // The first two rounds unpack the images on the nodes, and write the first data.
  for (let round = -2; round < ROUNDS; round++) {
    await until('the sleep', isStopped, signal, 200).then(pause);
    const theirs = await timeOf(() => bare.wake(PODS));
    await bare.sleep().then(pause);
    const mine = await timeOf(() => tenant.text(PODS, 120_000));
    say(`${round < 0 ? 'Warm-up, not counted' : 'Wake'}: ${seconds(mine)}, baseline ${seconds(theirs)}`);
    if (round < 0) continue;
    ours.push(mine);
    baseline.push(theirs);
  }
  tenant.close();
  printLine(
    `\nhosted: a wake until the first list of pods, against scaling a bare API server from zero, on ${hardware()}`,
  );
  return compare('wake', ours, baseline, TARGET);
}
