import { AsyncLocalStorage } from 'node:async_hooks';
import { Agenda } from './agenda';

const EPOCH = Date.UTC(2030, 0, 1);
const SETTLED = Promise.resolve();
const running = new AsyncLocalStorage<Process>();

/** One process of a service. Once it is dead, none of its timers fires and no answer reaches it. */
export class Process {
  dead = false;
  pausedUntil = 0;

  constructor(
    readonly name: string,
    readonly host: { skewMs: number },
  ) {}

  static current(): Process | undefined {
    return running.getStore();
  }

  run<T>(work: () => T): T {
    return running.run(this, work);
  }
}

export interface Step {
  at: number;
  owner: Process | undefined;
  /** Undefined once it is cancelled. */
  run: (() => void) | undefined;
}

/** Simulated time: it takes one step at a time, and jumps to the next. */
export class Loop {
  /** Monotonic. Not 0, which caches take for "never". */
  now = 1_000;
  private steps = new Agenda<Step>();

  wallClock(): number {
    return EPOCH + this.now + (Process.current()?.host.skewMs ?? 0);
  }

  /** With no owner, it is a step of the world outside the services. */
  after(ms: number, run: () => void, owner?: Process): Step {
    return this.steps.add({ at: this.now + ms, owner, run });
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve, Process.current()));
  }

  /** Takes the next step, and all that follows from it without waiting. */
  step(): Promise<Step> {
    for (;;) {
      const step = this.steps.take();
      if (!step) throw new Error('The simulation has no step left.');
      if (!step.run || step.owner?.dead) continue;
      if (step.owner && step.owner.pausedUntil > step.at) {
        this.steps.add(Object.assign(step, { at: step.owner.pausedUntil }));
        continue;
      }
      this.now = step.at;
      step.run();
      // A tick that a microtask asks for comes after all microtasks.
      return new Promise((resolve) => void SETTLED.then(() => process.nextTick(resolve, step)));
    }
  }

  /** Drops the steps that will never run, so that what they refer to can be garbage-collected. */
  forgetEnded(): void {
    const { steps } = this;
    this.steps = new Agenda();
    for (let step = steps.take(); step; step = steps.take())
      if (step.run && !step.owner?.dead) this.steps.add(step);
  }
}
