import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { processesOf } from '../support/control-plane';
import { eventually } from '../support/shell';
import { countFrom, say, withStack } from './campaign';
import { measureLiveData, takeCensus, type Census } from './census';
import { Ledger } from './ledger';
import { liveDataOf } from './live-heap';
import { Tenant } from './tenant';

const ROUNDS = countFrom('SOAK_ROUNDS', 200, 200);
const CENSUSES = 40;
/** Events are kept for an hour and logs for a week, which is longer than the soak. */
const EXPIRING = /(Events|kept logs)$/;
/** How much a program's live data may grow in the second half, for each round of it. */
const DATA_SLACK_KIB = 4;

/** How far the last quarter's median may be above the one before. A leak of one a round is 50 above it. */
function slackOf(name: string, before: number) {
  if (name.startsWith('live data')) return (DATA_SLACK_KIB * ROUNDS) / 2;
  if (name.startsWith('live heap')) return 2;
  return name.startsWith('memory') ? Math.max(4, before * 0.1) : 4;
}

/** Given a number of KiB, it makes small objects of about 1.6 times that size. Its argument says whether it keeps them. */
const LEAKING = `const kept = [];
process.stdin.on('data', (kib) => {
  const made = Array.from({ length: Number(kib) * 16 }, (_, index) => ({ id: crypto.randomUUID().toUpperCase(), index }));
  if (process.argv[1] === 'true') kept.push(made);
  console.log('done');
});`;

it.each([true, false])('tells from its live data whether a program leaks: %s', async (leaks) => {
  const dir = mkdtempSync(join(tmpdir(), 'ebbtide-leak-'));
  const log = join(dir, 'log');
  const child = spawn(process.execPath, ['-e', LEAKING, String(leaks)], {
    stdio: ['pipe', 'pipe', openSync(log, 'a')],
  });
  const slack = slackOf('live data', 0);
  const kibAfterWork = async () => {
    child.stdin!.write(`${slack}\n`);
    await once(child.stdout!, 'data');
    return (await liveDataOf(child.pid!, log)) / 1_024;
  };
  try {
    const [before, after] = [await kibAfterWork(), await kibAfterWork()];
    expect(after > before + slack).toBe(leaks);
  } finally {
    child.kill();
    rmSync(dir, { recursive: true });
  }
});

it(`levels off in ${ROUNDS} rounds of wake, rent, run, release and sleep`, async () => {
  const dir = mkdtempSync(join(tmpdir(), 'ebbtide-soak-'));
  const taken: Census[] = [];
  const data: Census[] = [];
  await withStack(
    dir,
    { flags: ['--bidders', '1'], env: { EBBTIDE_APISERVER_GOGC: '400' } },
    async (stack, signal) => {
      const tenant = await Tenant.create(stack, stack.api, { name: 'soak', hold: '0', sleepAfter: '1s' });
      const ledger = new Ledger(stack);
      try {
        for (let round = 1; round <= ROUNDS; round++) {
          signal.throwIfAborted();
          await tenant.wake();
          await tenant.scale(1);
          await eventually(() => tenant.expectPods(1));
          await tenant.scale(0);
          await eventually(() => tenant.expectAsleep());
          await eventually(() => expect(processesOf(tenant)).toEqual([]));
          if (round % Math.ceil(ROUNDS / CENSUSES) === 0) {
            const guests = [...ledger.guests.values()].flatMap((ids) => [...ids]);
            taken.push(await takeCensus(stack, guests));
            say(`Round ${round}`);
          }
          // Only here, so that the memory that a snapshot takes is in both of the quarters that are compared.
          if (round === ROUNDS >> 1 || round === ROUNDS) data.push(await measureLiveData(stack));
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
      const halves = Object.entries(data[0]!).map(([name, before]) => {
        const last = data[1]![name]!;
        say(`Live data of ${name}: ${before} KiB halfway, ${last} KiB at the end`);
        return { name: `live data of ${name}`, before, last };
      });
      expect(
        [...quarters, ...halves].filter(
          ({ name, before, last }) => !EXPIRING.test(name) && last > before + slackOf(name, before),
        ),
      ).toEqual([]);
      // Each round runs one container, whose log is two files.
      expect(taken.at(-1)!['files of kept logs']).toBeLessThanOrEqual(2 * ROUNDS);
    },
  ).finally(() => rmSync(dir, { recursive: true, force: true }));
});
