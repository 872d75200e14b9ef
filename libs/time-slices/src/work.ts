/** A computation that yields often, so that its caller can run other tasks in between. */
export type Work<T> = Generator<undefined, T, undefined>;

/** True at every 256th step of a loop, where the loop should yield. */
export function isBreak(step: number): boolean {
  return (step & 255) === 255;
}

export function finish<T>(work: Work<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

const SLICE_MS = 4;

/** Does the work a few milliseconds at a time, so that one cluster's large plan delays no other's. */
export async function inSlices<T>(work: Work<T>): Promise<T> {
  for (let until = performance.now() + SLICE_MS; ;) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() < until) continue;
    await new Promise((resolve) => setImmediate(resolve));
    until = performance.now() + SLICE_MS;
  }
}
