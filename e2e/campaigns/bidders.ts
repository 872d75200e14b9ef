import { readFileSync, writeFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { LOOPBACK } from '@ebbtide/local-stack';
import { Offerings } from '@ebbtide/market';
import { readerOf } from '../support/market';
import { eventually, kill } from '../support/shell';
import type { Stack } from '../support/stack';
import type { Ledger } from './ledger';
import type { Subject } from './subject';

/** Two bidders that take calls, and one that has no endpoint and is reached through records alone. */
export class Bidders implements Subject {
  readonly recordsOnly;
  private winsAtLastCheck = 0;

  private constructor(
    stack: Stack,
    private readonly ledger: Ledger,
  ) {
    this.recordsOnly = stack.record.accounts['bidder-3']!.did;
  }

  /** Gives a URL to the first two of the three bidders of a stack that was started with `--records-only`. */
  static async mix(stack: Stack, ledger: Ledger) {
    for (const index of [0, 1]) {
      const [name, port] = [`bidder-${index + 1}`, stack.network.bidderPort(index)];
      const file = stack.folder.run(`${name}.json`);
      const reachable = { url: `http://${LOOPBACK}:${port}`, listen: { host: LOOPBACK, port } };
      writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), ...reachable }));
      await kill(stack.folder.daemon(name).pid()!);
      await eventually(async () => {
        const offering = await readerOf(stack).find(stack.record.accounts[name]!.did, Offerings, 'self');
        expect(offering!.value.endpoints).not.toEqual([]);
      });
    }
    return new Bidders(stack, ledger);
  }

  /** Since the last check, a contract that was made through records alone has led to a Ready node. */
  async verify() {
    const { byRecords, byCalls } = this.wins();
    const before = this.winsAtLastCheck;
    this.winsAtLastCheck = byRecords;
    expect(byRecords).toBeGreaterThan(before);
    expect(byCalls).toBeGreaterThan(0);
  }

  async proveChecks() {
    this.winsAtLastCheck = this.wins().byRecords;
    await expect(this.verify()).rejects.toThrow();
  }

  summary() {
    const { byRecords, byCalls } = this.wins();
    return `Nodes that became Ready: ${byCalls} rented through calls, ${byRecords} through records alone`;
  }

  private wins() {
    const winners = this.ledger.served().flatMap(({ status }) => status.winner ?? []);
    return {
      byRecords: winners.filter(({ bidder, endpoint }) => bidder === this.recordsOnly && !endpoint).length,
      byCalls: winners.filter(({ endpoint }) => endpoint).length,
    };
  }
}
