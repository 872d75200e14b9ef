import { median, timeOf } from '../figures';

/**
 * Times two kinds of call, one call at a time. They take turns by the batch, after one batch that is not
 * counted. Resolves to each batch's median, for each kind.
 */
export async function inTurns(
  calls: [() => Promise<unknown>, () => Promise<unknown>],
  { batches, each, signal }: { batches: number; each: number; signal: AbortSignal },
): Promise<[number[], number[]]> {
  const medians: [number[], number[]] = [[], []];
  for (let batch = 0; batch <= batches; batch++) {
    signal.throwIfAborted();
    for (const side of [0, 1] as const) {
      const times: number[] = [];
      while (times.length < each) times.push(await timeOf(calls[side]));
      if (batch > 0) medians[side].push(median(times));
    }
  }
  return medians;
}
