import { readdirSync } from 'node:fs';
import { expect } from '@jest/globals';
import { listGuests } from '@ebbtide/local-stack';
import { Clusters, ComputeContracts, Infras, NodeClaims } from '@ebbtide/sdk';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import { roleOf, type Ledger } from './ledger';
import type { Population } from './population';
import type { Work } from './work';

const SERVING_LIMIT_MS = 180_000;
/** Longer than the longest back-off, with a wait for a receipt. */
const RECOVERY_LIMIT_MS = 720_000;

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
    for (const tenant of this.population.tenants)
      expect(await eventually(() => tenant.lostWrites())).toEqual([]);
    this.expectNoHarm();
  }

  /** Ends the work, shows that a loss would have been seen, and deletes everything. */
  async untilNothingIsLeft() {
    const { stack, ledger, population } = this;
    await this.work.stop();
    this.expectNoHarm();
    for (const tenant of population.tenants) {
      const spoilt = await tenant.spoil();
      expect(await tenant.lostWrites()).toEqual(spoilt);
    }
    for (const api of population.accounts)
      for (const { metadata } of await api.listClusters()) await api.deleteCluster(metadata.name);
    await this.until(async () => {
      for (const kind of [Clusters, NodeClaims, ComputeContracts, Infras])
        expect((await ledger.api.list<any>(kind)).items).toEqual([]);
      expect(listGuests(stack.folder)).toEqual([]);
      expect(readdirSync(`/sys/class/net/${stack.folder.bridge}/brif`)).toEqual([]);
      expect(readdirSync(stack.folder.data('gateway/control-planes'))).toEqual([]);
    });
  }

  private expectNoHarm() {
    expect({
      doubled: [...this.ledger.doubled],
      healthyGivenUp: this.ledger.givenUp().filter((claim) => !this.killedGuests.has(roleOf(claim))),
      lostClusters: this.population.lostClusters,
    }).toEqual({ doubled: [], healthyGivenUp: [], lostClusters: 0 });
  }

  private async until(check: () => unknown, limitMs = RECOVERY_LIMIT_MS) {
    await eventually(() => this.signal.aborted || check(), limitMs);
    this.signal.throwIfAborted();
  }
}
