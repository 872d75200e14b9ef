import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { processesOf } from '../support/control-plane';
import { eventually } from '../support/shell';
import { countFrom, say, withStack } from './campaign';
import { takeCensus, type Census } from './census';
import { Ledger } from './ledger';
import { Tenant } from './tenant';

const ROUNDS = countFrom('SOAK_ROUNDS', 200, 200);
const CENSUSES = 40;
/** The tenant's API server gives these an hour, which is longer than the soak. */
const EXPIRING = /Events$/;

/** How far the last quarter's median may be above the one before. A leak of one a round is 50 above it. */
function slackOf(name: string, before: number) {
  if (name.startsWith('live heap')) return 2;
  return name.startsWith('memory') ? Math.max(4, before * 0.1) : 4;
}

it(`levels off in ${ROUNDS} rounds of wake, rent, run, release and sleep`, async () => {
  const dir = mkdtempSync(join(tmpdir(), 'ebbtide-soak-'));
  const taken: Census[] = [];
  await withStack(dir, { bidders: 1, env: { EBBTIDE_APISERVER_GOGC: '400' } }, async (stack, signal) => {
    const tenant = await Tenant.create(stack, stack.api, { name: 'soak', hold: '0', sleepAfter: '1s' });
    const ledger = new Ledger(stack);
    try {
      for (let round = 1; round <= ROUNDS; round++) {
        signal.throwIfAborted();
        await tenant.scale(1);
        await eventually(() => tenant.expectPods(1));
        await tenant.scale(0);
        await eventually(() => tenant.expectAsleep());
        await eventually(() => expect(processesOf(tenant)).toEqual([]));
        if (round % Math.ceil(ROUNDS / CENSUSES) > 0) continue;
        taken.push(
          await takeCensus(
            stack,
            [...ledger.guests.values()].flatMap((ids) => [...ids]),
          ),
        );
        say(`Round ${round}`);
      }
      expect(await ledger.mismatches()).toEqual({ guestsWithNoClaim: [], claimsWithNoGuest: [] });
      expect([ledger.guests.size, ledger.doubled.size]).toEqual([ROUNDS, 0]);
    } finally {
      ledger.close();
    }

    const quarters = Object.keys(taken.at(-1)!).map((name) => {
      const medians = [0, 1, 2, 3].map((quarter) => {
        const part = taken.slice((quarter * taken.length) / 4, ((quarter + 1) * taken.length) / 4);
        return part.map((census) => census[name] ?? 0).sort((a, b) => a - b)[part.length >> 1]!;
      });
      say(`${name.padEnd(40)}${medians.map((median) => String(median).padStart(7)).join('')}`);
      return { name, before: medians[2]!, last: medians[3]! };
    });
    expect(
      quarters.filter(
        ({ name, before, last }) => !EXPIRING.test(name) && last > before + slackOf(name, before),
      ),
    ).toEqual([]);
  }).finally(() => rmSync(dir, { recursive: true, force: true }));
});
