import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { down, StackFolder } from '@ebbtide/local-stack';
import { timeOfStep } from '@ebbtide/sdk';
import { runAsRoot, say } from '@ebbtide/toolchain';
import { compare, hardware, median, printLine, seconds, verdictOf } from '../figures';
import { until } from '../until';
import { bundleOf, removeFromCache, startRentedCluster, total } from './rented-cluster';

const TARGET_MEGABYTES = 100;
const MEGABITS_PER_SECOND = 100;
const ROUNDS = 3;

/** A first pod whose guest downloads the node bundle over a slow link, against the time that the link needs for it. */
export async function bundleDownload(signal: AbortSignal): Promise<boolean> {
  const stack = new StackFolder(fs.mkdtempSync(join(tmpdir(), 'ebbtide-bench-')));
  try {
    const rentedRound = await startRentedCluster(stack, signal);
    const bundle = await bundleOf(stack);
    await rentedRound('warm-up');
    removeFromCache(stack, bundle);
    // The limit is removed with the stack's bridge.
    const limit = `qdisc add dev ${stack.bridge} root tbf rate ${MEGABITS_PER_SECOND}mbit burst 128kb latency 20ms`;
    await runAsRoot("limit the rate of the guests' bridge", ['tc', ...limit.split(' ')]);
    const sent = (): number =>
      Number(fs.readFileSync(`/sys/class/net/${stack.bridge}/statistics/tx_bytes`, 'utf8'));

    const rounds: Record<'accept' | 'kubelet' | 'download' | 'node' | 'pod', number>[] = [];
    while (rounds.length < ROUNDS) {
      const before = sent();
      // The count includes packet headers and other traffic, so the download really ends a little later.
      const hasArrived = (): Promise<boolean> => Promise.resolve(sent() - before >= bundle.length);
      const [{ rented, claim }, arrived] = await Promise.all([
        rentedRound(`round-${rounds.length}`),
        until('the download', hasArrived, signal, 50).then(() => Date.now()),
      ]);
      say(`Bundle: ${seconds(total(rented))}`);
      rounds.push({
        accept: (timeOfStep(claim.status, 'accept') ?? NaN) - rented.created,
        kubelet: rented.kubeletReported - rented.created,
        download: arrived - rented.created,
        node: rented.nodeReady - rented.created,
        pod: total(rented),
      });
    }

    printLine(`\nbundle: a first pod at ${MEGABITS_PER_SECOND} Mbit/s. Medians and ranges, on ${hardware()}`);
    const megabytes = bundle.length / 1e6;
    const isSmall = megabytes <= TARGET_MEGABYTES;
    printLine(
      `size        ${megabytes.toFixed(1)} MB   target ${TARGET_MEGABYTES} MB: ${verdictOf(isSmall)}`,
    );
    const times = (step: keyof (typeof rounds)[number]): number[] => rounds.map((round) => round[step]);
    printLine("  Until the kubelet reports its Node's status, against until the last byte has arrived:");
    const startsEarly = compare('kubelet', times('kubelet'), times('download'), 1);
    printLine("  Until the pod is Ready, against the bundle's size divided by the link's rate:");
    compare('pod', times('pod'), [((megabytes * 8) / MEGABITS_PER_SECOND) * 1_000]);
    printLine(
      `  The accept was written after ${seconds(median(times('accept')))}, and the Node was Ready after ${seconds(median(times('node')))}.`,
    );
    return isSmall && startsEarly;
  } finally {
    await down(stack);
    fs.rmSync(stack.path, { recursive: true, force: true });
  }
}
