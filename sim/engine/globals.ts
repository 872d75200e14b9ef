import { AsyncResource } from 'node:async_hooks';
import { world } from '../world';
import { Process, type Step } from './loop';

class Timer {
  private step!: Step;
  private readonly context = new AsyncResource('Timer');
  private readonly owner = Process.current();

  constructor(
    private readonly ms: number,
    private readonly fire: () => void,
    private readonly repeats = false,
  ) {
    this.arm();
  }

  unref(): this {
    return this;
  }

  cancel(): void {
    this.step.run = undefined;
  }

  private arm(): void {
    const run = (): void => {
      if (this.repeats) this.arm();
      this.context.runInAsyncScope(this.fire);
    };
    this.step = world.loop.after(this.ms, run, this.owner);
  }
}

/** Stands for `AbortSignal.timeout`, and costs a timer only if somebody listens. */
export class Deadline {
  private readonly at: number;
  private timer: Timer | undefined;

  constructor(readonly ms: number) {
    this.at = world.loop.now + ms;
  }

  get aborted(): boolean {
    return world.loop.now >= this.at;
  }

  addEventListener(_: string, listener: () => void): void {
    this.timer = new Timer(this.at - world.loop.now, listener);
  }

  removeEventListener(): void {
    this.timer?.cancel();
  }
}

/** Takes time and chance from the current world, for the rest of this process. */
export function replaceGlobals(): void {
  const delay = (ms: number): number => (ms >= 1 ? Math.ceil(ms) : 1);
  const cancel = (timer?: Timer): void => timer?.cancel();
  Object.assign(globalThis, {
    setTimeout: (fire: (value: unknown) => void, ms: number, value: unknown) =>
      new Timer(delay(ms), () => fire(value)),
    setInterval: (fire: () => void, ms: number) => new Timer(delay(ms), fire, true),
    setImmediate: (fire: () => void) => new Timer(0, fire),
    clearTimeout: cancel,
    clearInterval: cancel,
    Date: class extends Date {
      constructor(time: number | string = world.loop.wallClock()) {
        super(time);
      }

      static override now(): number {
        return world.loop.wallClock();
      }
    },
  });
  Object.assign(AbortSignal, { timeout: (ms: number) => new Deadline(ms) });
  performance.now = () => world.loop.now;
  Math.random = () => world.random.next();
}
