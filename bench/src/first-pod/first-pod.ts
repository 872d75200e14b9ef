import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { down, StackFolder } from '@ebbtide/local-stack';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, printLine, seconds } from '../figures';
import { printSpans } from '../spans';
import { baselineRound } from './baseline';
import {
  bundleOf,
  podSpans,
  removeFromCache,
  rentedSpans,
  startRentedCluster,
  total,
  type RentedRound,
} from './rented-cluster';
import { StockForGuests } from './stock-for-guests';
import type { PodTimes } from './timed-pod';

const TARGET = 1.2;
const WARM_ROUNDS = 15;
const COLD_ROUNDS = 3;

interface Pair extends RentedRound {
  byHand: PodTimes;
}

/** From creating a pod in a cluster with no nodes to that pod Ready, against the same guest started by hand. */
export async function firstPod(signal: AbortSignal): Promise<boolean> {
  const stack = new StackFolder(fs.mkdtempSync(join(tmpdir(), 'ebbtide-bench-')));
  const stock = new StockForGuests(stack);
  try {
    const rentedRound = await startRentedCluster(stack, signal);
    const plane = await stock.start(signal);
    const bundle = await bundleOf(stack);

    let count = 0;
    // The two sides take turns, so that a change in the machine's load falls on both.
    const measure = async (title: string, rounds: number): Promise<Pair[]> => {
      const pairs: Pair[] = [];
      while (pairs.length < rounds) {
        signal.throwIfAborted();
        const name = `round-${++count}`;
        const { rented, claim } = await rentedRound(name);
        const byHand = await baselineRound(stack, plane, name, claim.spec.shape, bundle);
        say(`${title}: ${seconds(total(rented))}, baseline ${seconds(total(byHand))}`);
        pairs.push({ rented, claim, byHand });
      }
      return pairs;
    };
    await measure('Warm-up, not counted', 1);
    const warm = await measure('Warm', WARM_ROUNDS);
    removeFromCache(stack, bundle);
    return report(warm, await measure('Cold', COLD_ROUNDS));
  } finally {
    await stock.stop();
    await down(stack);
    fs.rmSync(stack.path, { recursive: true, force: true });
  }
}

function report(warm: Pair[], cold: Pair[]): boolean {
  const totals = (pairs: Pair[], side: 'rented' | 'byHand'): number[] =>
    pairs.map((pair) => total(pair[side]));
  printLine(
    `\nfirst-pod: pod created to pod Ready, with no node at the start. Medians and ranges, on ${hardware()}`,
  );
  const met = compare('warm cache', totals(warm, 'rented'), totals(warm, 'byHand'), TARGET);
  compare('cold cache', totals(cold, 'rented'), totals(cold, 'byHand'));

  const byHand = warm.map((pair) => podSpans(pair.byHand, {}));
  printSpans('Where the time goes (warm)', warm.map(rentedSpans), byHand);
  printLine("  The baseline's first figure includes its guest's boot.");
  return met;
}
