import { setTimeout as sleep } from 'node:timers/promises';

/** A step is repeated until it succeeds, and then the next one follows. */
type Step = () => Promise<unknown>;

/** What tenants keep doing while faults strike. */
export class Work {
  /** By routine: how often it has been through all its steps, and why it last had to repeat one. */
  readonly routines = new Map<string, { rounds: number; obstacle?: string }>();
  private readonly endings: (() => Promise<unknown>)[] = [];
  private readonly stopped = new AbortController();

  keep(name: string, pauseMs: number, ...steps: Step[]) {
    const state: { rounds: number; obstacle?: string } = { rounds: 0 };
    const { signal } = this.stopped;
    const run = async () => {
      for (let done = 0; !signal.aborted; await sleep(pauseMs)) {
        try {
          await steps[done % steps.length]!();
          state.rounds = Math.floor(++done / steps.length);
        } catch (error) {
          state.obstacle = `step ${(done % steps.length) + 1}: ${String(error).replace(/\s+/g, ' ').slice(0, 1_500)}`;
        }
      }
    };
    this.routines.set(name, state);
    const running = run();
    this.onStop(() => running);
  }

  onStop(ending: () => Promise<unknown>) {
    this.endings.push(ending);
  }

  /** Returns a check that these routines have each finished so many rounds, counting the one that is under way. */
  progressOf(chosen: (name: string) => boolean, count = 1) {
    const goals = [...this.routines]
      .filter(([name]) => chosen(name))
      .map(([name, { rounds }]) => ({ name, rounds: rounds + count }));
    return () => {
      const stuck = goals.filter(({ name, rounds }) => this.routines.get(name)!.rounds < rounds);
      if (stuck.length > 0)
        throw new Error(
          stuck.map(({ name }) => `${name} is stuck at ${this.routines.get(name)!.obstacle}`).join('\n'),
        );
    };
  }

  async stop() {
    this.stopped.abort();
    await Promise.all(this.endings.map((ending) => ending()));
  }
}
