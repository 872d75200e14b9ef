import { setTimeout as sleep } from 'node:timers/promises';
import { say } from '@ebbtide/toolchain';
import { compare, printLine, seconds, timeOf } from '../figures';
import type { Tenant } from './tenant';

const TARGET = 1.25;
const ROUNDS = 7;
/** The kubelet looks for started containers once a second, which spreads each side's times over a second. */
const ROUNDS_ON_READY_NODE = 15;

/** From creating a new PVC with its pod to that pod Ready, against a pod with no volume. */
export async function start(tenant: Tenant): Promise<boolean> {
  let count = 0;
  const measure = async (
    title: string,
    rounds: number,
    prepare?: () => Promise<void>,
  ): Promise<[number[], number[]]> => {
    const [withVolume, without]: [number[], number[]] = [[], []];
    for (let round = 0; round < rounds; round++) {
      const name = `round-${++count}`;
      await prepare?.();
      const ours = await timeStart(tenant, `${name}-volume`, name);
      await prepare?.();
      const baseline = await timeStart(tenant, name);
      say(`${title}: ${seconds(ours)}, baseline ${seconds(baseline)}`);
      withVolume.push(ours);
      without.push(baseline);
    }
    return [withVolume, without];
  };
  await tenant.startPod('anchor');
  await measure('Warm-up, not counted', 1);
  const onReadyNode = await measure('On a Ready node', ROUNDS_ON_READY_NODE);
  await tenant.deletePod('anchor');
  const fromZero = await measure('From no nodes', ROUNDS, () => tenant.untilNoNodes());

  printLine('  From creating a new PVC with its pod to that pod Ready, against a pod with no volume:');
  return [compare('no nodes', ...fromZero, TARGET), compare('Ready node', ...onReadyNode, TARGET)].every(
    Boolean,
  );
}

async function timeStart(tenant: Tenant, name: string, pvc?: string): Promise<number> {
  // The scheduler retries on whole seconds. Rounds that follow each other closely would all meet the same phase.
  await sleep(Math.random() * 1_000);
  const ms = await timeOf(async () => {
    if (pvc) await tenant.createPvc(pvc);
    await tenant.startPod(name, { pvc });
  });
  await tenant.deletePod(name);
  if (pvc) await tenant.deleteOnlyPvc(pvc);
  return ms;
}
