import { authorOf, eventKeys, NSID } from '@ebbtide/market';
import { timeOfStep } from '@ebbtide/sdk';
import { DEFAULT_SHAPES } from '../libs/settings/src/shapes';
import { replaceGlobals } from './engine/globals';
import { Loop } from './engine/loop';
import { Random } from './engine/random';
import { Faults } from './faults';
import { createCluster, openMarket, signIn, start } from './installation';
import { Tenant } from './models/tenant';
import { createDeployment, removeWork } from './workloads';
import { newWorld, world } from './world';

// Counts the calls that each PDS gets from a requester with 200 contracts, all with one bidder that takes no calls.

const CONTRACTS = 200;
const MINUTE_MS = 60_000;

/** For each situation, the calls to the busier PDS in each minute. */
type IdleReport = { guests: number; lost?: string; rentedInMs: number } & Record<
  'idle' | 'restarted' | 'flooded' | 'unreleased',
  number[]
>;

async function runFor(ms: number): Promise<void> {
  let isOver = false;
  world.loop.after(ms, () => (isOver = true));
  while (!isOver) await world.loop.step();
}

async function count(minutes: number, eachMinute = (): void => undefined): Promise<number[]> {
  const counts = [];
  while (counts.length < minutes) {
    world.market.calls.clear();
    eachMinute();
    await runFor(MINUTE_MS);
    counts.push(Math.max(0, ...world.market.calls.values()));
  }
  return counts;
}

replaceGlobals();
newWorld({ loop: new Loop(), random: new Random(1) }).faults = new Faults();
openMarket(['fair'], ['records']);
const tenant = new Tenant(createCluster(signIn('owner'), 'idle', { maxNodes: CONTRACTS, hold: '0s' }));
world.tenants.push(tenant);
start({ shapes: DEFAULT_SHAPES.slice(0, 1), leaseDurationMs: 300_000, streams: ['wss://stream.test'] });
createDeployment(tenant, 'web', 1_500, CONTRACTS);
await runFor(12 * MINUTE_MS);
const guests = world.guests.filter(({ running, node }) => running && node).length;
const idle = await count(10);

world.services.find(({ name }) => name === 'node-market')!.crash(1_000);
const restarted = await count(10);

// One guest dies, and the stream says so long before its next poll is due.
const dead = world.guests[0]!;
dead.end();
void world.market.bidders[0]!.reportEnd(dead.boot.receipt);
await runFor(1_000);
const lost = dead.claim?.status.phase;
await runFor(15 * MINUTE_MS);
const { status } = world.guests.at(-1)!.claim!;
const rentedInMs = timeOfStep(status, 'receipt')! - timeOfStep(status, 'rfp')!;

const flood = (): void => {
  for (const { boot } of world.guests)
    world.market.stream.announce({
      uri: `at://${authorOf({ uri: boot.receipt })}/${NSID.event}/${eventKeys('terminated', boot.receipt).event}`,
      cid: '',
    });
};
// Each awaited record may be read three times because of hints.
await count(3, flood);
const flooded = await count(2, flood);

// The bidder hears nothing more, so it confirms no release.
world.market.stream.stalledUntil = world.loop.now + 1_000 * MINUTE_MS;
removeWork(tenant);
await runFor(10 * MINUTE_MS);
const unreleased = await count(25);
process.stdout.write(
  JSON.stringify({ guests, lost, rentedInMs, idle, restarted, flooded, unreleased } satisfies IdleReport),
);
