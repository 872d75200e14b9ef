import { createServer, type Server } from 'node:http';
import type { Log } from './log';
import { gauge, histogram, registry } from './metrics';

const CHECK_MS = 1_000;
const LONG_DELAY_MS = 5_000;
const NOT_CHECKED = 'It has not been checked yet.';

const timerDelays = histogram('event_loop_delay_seconds', 'How late a timer ran', []);

/** Tracks the dependencies of a process, and serves its health, readiness and metrics endpoints. */
export class Health {
  stage: 'starting' | 'serving' | 'stopping' = 'starting';
  private readonly checks = new Map<string, () => string | undefined>();
  private readonly logged = new Map<string, string | undefined>();
  private hasBeenReady = false;

  constructor(
    component: string,
    private readonly log: Log,
  ) {
    registry.setDefaultLabels({ component });
    gauge('dependency_up', 'Whether a dependency is available', ['dependency'], (set) =>
      this.checks.forEach((check, dependency) => set({ dependency }, Number(check() === undefined))),
    );
    gauge('resident_memory_bytes', 'Resident memory', [], (set) => set({}, process.memoryUsage.rss()));
    let checkedAt = performance.now();
    setInterval(() => {
      const now = performance.now();
      this.recordDelay(Math.max(0, now - checkedAt - CHECK_MS));
      checkedAt = now;
      this.logChanges();
    }, CHECK_MS).unref();
  }

  /** Registers a dependency. `check` must not block: it returns the problem that is already known, if there is one. */
  depend(name: string, check: () => string | undefined): void {
    this.checks.set(name, check);
  }

  /** Registers a dependency that has to be polled. If the probe rejects, its error message is reported as the problem. */
  probe(name: string, everyMs: number, probe: () => Promise<unknown>): void {
    let problem: string | undefined = NOT_CHECKED;
    const run = async (): Promise<void> => {
      problem = await probe().then(
        () => undefined,
        (error: Error) => error.message,
      );
      setTimeout(() => void run(), problem ? CHECK_MS : everyMs).unref();
    };
    this.depend(name, () => problem);
    void run();
  }

  /** `/healthz`, `/readyz` and `/metrics`. */
  createServer(): Server {
    return createServer(({ url = '' }, response) => {
      const answer = (status: number, body: object): void =>
        void response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
      if (url === '/healthz') return answer(200, { ok: true });
      if (url === '/metrics')
        return void registry.metrics().then(
          (text) => response.writeHead(200, { 'content-type': registry.contentType }).end(text),
          (error: Error) => answer(500, { error: error.message }),
        );
      if (url !== '/readyz' && url !== '/readyz?serving')
        return answer(404, { error: 'There is no such route.' });
      const problems = this.problems();
      const serves = this.stage === 'serving';
      const ready = serves && Object.keys(problems).length === 0;
      this.hasBeenReady ||= ready;
      // `?serving` keeps passing once the replica has been ready. A gateway can serve awake clusters while a dependency
      // is down, so removing every replica from its Service would only make the outage worse.
      const passes = url === '/readyz' ? ready : serves && this.hasBeenReady;
      answer(passes ? 200 : 503, { ready, stage: this.stage, problems });
    });
  }

  private problems(): Record<string, string> {
    const found = [...this.checks].map(([name, check]) => [name, check()] as const);
    return Object.fromEntries(found.flatMap(([name, problem]) => (problem ? [[name, problem]] : [])));
  }

  /** To a client, a process that gets too little CPU looks like a stalled connection. This tells the two apart. */
  private recordDelay(delayMs: number): void {
    timerDelays.observe(delayMs / 1_000);
    if (delayMs > LONG_DELAY_MS)
      this.log.warn({ delayMs: Math.round(delayMs) }, 'This process was too busy, or got too little CPU');
  }

  private logChanges(): void {
    const problems = this.problems();
    for (const dependency of this.checks.keys()) {
      const problem = problems[dependency];
      if (problem === NOT_CHECKED || problem === this.logged.get(dependency)) continue;
      this.logged.set(dependency, problem);
      if (problem) this.log.warn({ dependency, problem }, 'A dependency is unavailable');
      else this.log.info({ dependency }, 'A dependency is available');
    }
  }
}
