import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient, Pods } from '@ebbtide/controller-kit';
import { say } from '@ebbtide/toolchain';
import { directAccess } from '../control-plane/direct-access';
import { residentOf } from '../control-plane/processes';
import { Rig } from '../control-plane/rig';
import { hardware, printLine, size, verdictOf } from '../figures';
import { applicationPod } from './application-pod';

const [PEAK, LEFT] = [7_200, 3_000];
/** The most that the scaler may keep of what the peak added. The pods that are left are 0.42 of the peak. */
const TARGET = 0.6;
const SETTLE_MS = 15_000;
const WRITERS = 16;

/** The scaler's resident memory while one cluster's pods rise and fall. */
export function scalerMemory(signal: AbortSignal): Promise<boolean> {
  return Rig.with(signal, async (rig) => {
    const api = new KubeClient(await directAccess(rig, await rig.create('crowded', 'never')));
    const settled = async (): Promise<number> => {
      await sleep(SETTLE_MS, undefined, { signal });
      return residentOf(rig.pid('scaler'));
    };
    try {
      const empty = await settled();
      say(`Creating ${PEAK} pods`);
      await forEachIndex(0, PEAK, signal, (index) => api.create(Pods, applicationPod(index)));
      const peak = await settled();
      say(`Deleting all but ${LEFT}`);
      await forEachIndex(LEFT, PEAK, signal, (index) => api.delete(Pods, applicationPod(index).metadata));
      const left = await settled();

      const kept = (left - empty) / (peak - empty);
      printLine(`\nscaler-memory: the scaler's resident memory, on ${hardware()}`);
      printLine(`No pods ${size(empty)}   ${PEAK} pods ${size(peak)}   then ${LEFT} pods ${size(left)}`);
      printLine(
        `It keeps ${kept.toFixed(2)} of what the peak added   target ${TARGET}: ${verdictOf(kept <= TARGET)}`,
      );
      return kept <= TARGET;
    } finally {
      api.close();
    }
  });
}

async function forEachIndex(
  from: number,
  to: number,
  signal: AbortSignal,
  write: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = from;
  const writer = async (): Promise<void> => {
    while (next < to) {
      signal.throwIfAborted();
      await write(next++);
    }
  };
  await Promise.all(Array.from({ length: WRITERS }, writer));
}
