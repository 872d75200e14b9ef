import { readdirSync } from 'node:fs';
import { expect } from '@jest/globals';
import { allOf } from '@ebbtide/concurrency';
import { listFolder } from '@ebbtide/files';
import { listGuests } from '@ebbtide/local-stack';
import { Clusters, ComputeContracts, Infras, NodeClaims, Routes, Volumes } from '@ebbtide/sdk';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import { say } from './campaign';
import { roleOf, type Ledger } from './ledger';
import type { Population } from './population';
import type { Work } from './work';

const SERVING_LIMIT_MS = 180_000;
/** Longer than the longest back-off, with a wait for a receipt. */
const RECOVERY_LIMIT_MS = 720_000;
const REMINDER_MS = 30_000;

/** What must hold in a fault campaign. */
export class Checker {
  constructor(
    private readonly stack: Stack,
    private readonly population: Population,
    private readonly work: Work,
    private readonly ledger: Ledger,
    private readonly killedGuests: Set<string>,
    private readonly signal: AbortSignal,
  ) {}

  async untilServing() {
    await this.until(
      this.work.progressOf((name) => name.startsWith('writes')),
      SERVING_LIMIT_MS,
    );
    this.expectNoHarm();
  }

  async untilRecovered() {
    // The round that is under way may have only its last step left.
    await this.until(this.work.progressOf(() => true, 2));
    await this.until(async () =>
      expect(await this.ledger.mismatches()).toEqual({ guestsWithNoClaim: [], claimsWithNoGuest: [] }),
    );
    await allOf(this.population.subjects.map((subject) => subject.verify()));
    this.expectNoHarm();
  }

  /** Ends the work, shows that each check can fail, and deletes everything. */
  async untilNothingIsLeft() {
    const { stack, ledger, population } = this;
    await this.work.stop();
    this.expectNoHarm();
    await allOf(population.subjects.map((subject) => subject.proveChecks()));
    say('Each check has noticed the damage that was done to test it.');
    for (const api of population.accounts)
      for (const { metadata } of await api.listClusters()) await api.deleteCluster(metadata.name);
    await this.until(async () => {
      for (const kind of [Clusters, NodeClaims, ComputeContracts, Infras, Routes, Volumes])
        expect((await ledger.api.list<any>(kind)).items).toEqual([]);
      expect(listGuests(stack.folder)).toEqual([]);
      expect(readdirSync(`/sys/class/net/${stack.folder.bridge}/brif`)).toEqual([]);
      for (const name of ['control-planes', 'volume-servers', 'volumes'])
        expect(listFolder(stack.folder.data('gateway', name))).toEqual([]);
    });
  }

  private expectNoHarm() {
    expect({
      doubled: [...this.ledger.doubled],
      healthyGivenUp: this.ledger.givenUp().filter((claim) => !this.killedGuests.has(roleOf(claim))),
      lostClusters: this.population.lostClusters,
      harm: this.population.subjects.flatMap(({ harm = [] }) => [...harm]),
    }).toEqual({ doubled: [], healthyGivenUp: [], lostClusters: 0, harm: [] });
  }

  private async until(check: () => unknown, limitMs = RECOVERY_LIMIT_MS) {
    let obstacle: unknown;
    const remind = () => say(`Still waiting. ${String(obstacle).replace(/(.{200}).+/g, '$1')}`);
    const reminder = setInterval(remind, REMINDER_MS);
    try {
      await eventually(async () => {
        try {
          if (!this.signal.aborted) await check();
        } catch (error) {
          throw (obstacle = error);
        }
      }, limitMs);
    } finally {
      clearInterval(reminder);
    }
    this.signal.throwIfAborted();
  }
}
