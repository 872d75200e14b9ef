import { expect } from '@jest/globals';
import { isLive } from '@ebbtide/sdk';
import { Site } from '../ingress/hibernation-support';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import type { Subject } from './subject';
import type { Work } from './work';

const ROUTINE = 'hibernations';
const REQUESTS_AT_ONCE = 3;
/** The gateway holds a request for 5 minutes, and a campaign may freeze it meanwhile. */
const ANSWER_LIMIT_MS = 420_000;

/** A site that hibernates whenever its visitors leave it alone, and that their next requests wake. */
export class HibernatingSite implements Subject {
  readonly harm = new Set<string>();
  private answered = 0;
  /** How each request ended that did not get the page. */
  private readonly failures: string[] = [];
  private readonly stopped = new AbortController();

  private constructor(
    private readonly cluster: TestCluster,
    private readonly site: Site,
    private readonly work: Work,
  ) {}

  static async deploy(stack: Stack, work: Work) {
    const cluster = await TestCluster.create(stack, 'site');
    const deployed = new HibernatingSite(cluster, await Site.deploy(cluster), work);
    await deployed.site.expectHello();
    await stack.api.updateCluster(cluster.name, { idleAfter: '2s' });
    work.onStop(async () => deployed.stopped.abort());
    const visit = () => deployed.visit(deployed.stopped.signal);
    work.keep(ROUTINE, 1_000, visit, visit, () => deployed.expectHibernated());
    return deployed;
  }

  /** Without faults, a whole wake loses no request. */
  async verify() {
    const { length } = this.failures;
    const answered = this.answered;
    // These are the requests of a whole round, wherever the routine is now.
    await eventually(
      () => expect(this.answered).toBeGreaterThanOrEqual(answered + 2 * REQUESTS_AT_ONCE),
      ANSWER_LIMIT_MS,
    );
    expect(this.failures.slice(length)).toEqual([]);
  }

  async proveChecks() {
    const { cluster } = this;
    await eventually(() => this.expectHibernated());
    // No wake is this fast.
    await this.request(undefined, 100);
    expect([...this.harm]).toEqual([expect.stringContaining('never answered')]);
    this.harm.clear();
    await cluster.stack.api.updateCluster(cluster.name, { idleAfter: 'never' });
    await this.site.expectHello();
    await expect(this.expectHibernated()).rejects.toThrow();
    await cluster.kubectl('delete', 'ingress', 'web');
    await eventually(async () => {
      await this.visit().catch(() => undefined);
      expect([...this.harm]).toEqual([expect.stringContaining('404')]);
    });
    expect(this.failures.at(-1)).toBe('404');
  }

  summary() {
    const { rounds } = this.work.routines.get(ROUTINE)!;
    const failures = Object.entries(Object.groupBy(this.failures, String));
    const failed = failures.map(([how, all]) => `${all!.length} ended with ${how}`);
    return `The site hibernated ${rounds} times. ${[`${this.answered} requests got its page`, ...failed].join(', ')}`;
  }

  /** Throws unless every request gets the page. */
  private async visit(stopped?: AbortSignal) {
    const requests = Array.from({ length: REQUESTS_AT_ONCE }, () => this.request(stopped));
    const failures = (await Promise.all(requests)).flatMap((failure) => failure ?? []);
    this.answered += REQUESTS_AT_ONCE - failures.length;
    this.failures.push(...failures);
    expect(failures).toEqual([]);
  }

  /** Resolves to how it failed, if it did. A fault may break it or make the site unavailable, but no more. */
  private async request(stopped?: AbortSignal, limitMs = ANSWER_LIMIT_MS) {
    const late = AbortSignal.timeout(limitMs);
    try {
      const { status, body } = await this.site.visit({ signal: AbortSignal.any([late, stopped ?? late]) });
      if (status === 200 && body === 'hello\n') return undefined;
      if (status !== 502 && status !== 503) this.harm.add(`The site answered ${status}: ${body}`);
      return String(status);
    } catch (error) {
      if (late.aborted) this.harm.add('A request to the site was never answered.');
      return String((error as NodeJS.ErrnoException).code);
    }
  }

  private async expectHibernated() {
    expect(await this.cluster.status()).toMatchObject({ reason: 'asleep', hibernation: expect.anything() });
    expect((await this.cluster.claims()).filter(isLive)).toEqual([]);
    expect(await this.cluster.programs()).toEqual([]);
  }
}
