import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { down, StackFolder } from '@ebbtide/local-stack';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, printLine, seconds } from '../figures';
import { printSpans } from '../spans';
import { rentedSpans, startRentedCluster, total, type RentedRound } from './rented-cluster';

const TARGET = 1.15;
const ROUNDS = 15;

/** The first pod of a stack whose bidder takes no calls, against that of a stack whose bidder does. */
export async function throughRecords(signal: AbortSignal): Promise<boolean> {
  const newStack = (): StackFolder => new StackFolder(fs.mkdtempSync(join(tmpdir(), 'ebbtide-bench-')));
  const stacks = [newStack(), newStack()] as const;
  try {
    const recordsRound = await startRentedCluster(stacks[0], signal, true);
    const callsRound = await startRentedCluster(stacks[1], signal);
    const [records, calls]: [RentedRound[], RentedRound[]] = [[], []];
    // The two sides take turns, so that a change in the machine's load falls on both. Each PDS is idle before its
    // round, which is when its stream lags most.
    for (let round = 0; round <= ROUNDS; round++) {
      signal.throwIfAborted();
      const [measured, baseline] = [await recordsRound(`round-${round}`), await callsRound(`round-${round}`)];
      const title = round === 0 ? 'Warm-up, not counted' : 'Records';
      say(`${title}: ${seconds(total(measured.rented))}, calls ${seconds(total(baseline.rented))}`);
      if (round === 0) continue;
      records.push(measured);
      calls.push(baseline);
    }
    printLine(
      `\nrecords: first-pod through records, against through calls. Medians and ranges, on ${hardware()}`,
    );
    const totals = (rounds: RentedRound[]): number[] => rounds.map(({ rented }) => total(rented));
    const met = compare('records', totals(records), totals(calls), TARGET);
    printSpans('Where the time goes', records.map(rentedSpans), calls.map(rentedSpans));
    return met;
  } finally {
    await allOf(stacks.map((stack) => down(stack)));
    for (const { path } of stacks) fs.rmSync(path, { recursive: true, force: true });
  }
}
