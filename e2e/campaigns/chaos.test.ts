import { randomInt } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { listGuests } from '@ebbtide/local-stack';
import { Clusters, ComputeContracts, Infras, isHeld, NodeClaims, timeOfStep } from '@ebbtide/sdk';
import { Random } from '../../sim/engine/random';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import { countFrom, say, withStack } from './campaign';
import { Disk } from './disk';
import { Faults } from './faults';
import { Ledger, roleOf } from './ledger';
import { newAccount, Tenant } from './tenant';
import { shortLife, Work } from './work';

const FAULTS = countFrom('CHAOS_FAULTS', 500);
const SEED = countFrom('CHAOS_SEED', randomInt(1, 1_000_000));
const WAVE = 10;
const WAVES_BETWEEN_CHECKS = 10;
/** The tenant takes a silent node for not Ready after 50 seconds, and then the loss grace passes. */
const OUTAGE_MS = 100_000;
const SERVING_LIMIT_MS = 180_000;
/** Longer than the longest back-off, with a wait for a receipt. */
const RECOVERY_LIMIT_MS = 720_000;
const env = { EBBTIDE_ADMISSION: 'vouched', EBBTIDE_NODE_LOSS_GRACE: '40s', EBBTIDE_APISERVER_GOGC: '400' };

it(`loses nothing under ${FAULTS} faults, and recovers by itself`, async () => {
  say(`CHAOS_SEED=${SEED}`);
  const disk = await Disk.mount();
  await withStack(join(disk.path, 'stack'), { bidders: 3, env }, async (stack, signal) => {
    const [work, ledger] = [new Work(), new Ledger(stack)];
    await campaign(stack, disk, work, ledger, signal).finally(() =>
      work.stop().finally(() => ledger.close()),
    );
  }).finally(() => disk.unmount());
});

async function campaign(stack: Stack, disk: Disk, work: Work, ledger: Ledger, signal: AbortSignal) {
  const random = new Random(SEED);
  const faults = new Faults(stack, disk, random);
  const [second, third] = [await newAccount(stack, 'second'), await newAccount(stack, 'third')];
  const steady = await Tenant.create(stack, stack.api, { name: 'steady', hold: '0' });
  const tidal = await Tenant.create(stack, second, { name: 'tidal', hold: '0' });
  const sleepy = await Tenant.create(stack, third, { name: 'sleepy', sleepAfter: '2s' });
  const tenants = [steady, tidal, sleepy];
  let lostClusters = 0;

  await steady.scale(2);
  await eventually(() => steady.expectPods(2));
  for (const tenant of [steady, tidal]) work.keep(`writes to ${tenant.name}`, 300, () => tenant.write());
  for (const tenant of tenants)
    work.keep(`writes of ${tenant.name}'s secrets`, 1_500, () => tenant.writeSecret());
  work.keep('steady pods', 3_000, () => steady.expectPods(2));
  work.keep(
    'tides',
    1_000,
    () => tidal.scale(1),
    () => tidal.expectPods(1),
    () => tidal.scale(0),
    () => tidal.expectNoNodes(),
  );
  work.keep(
    'sleeps',
    2_000,
    () => sleepy.write(),
    () => sleepy.expectAsleep(),
  );
  work.keep('short lives', 4_000, ...shortLife(third, 'brief', () => lostClusters++));

  const until = (check: () => unknown, limitMs: number) =>
    eventually(() => (signal.aborted ? undefined : check()), limitMs).then(() => signal.throwIfAborted());
  const expectNoHarm = () => {
    const givenUp = [...ledger.claims.values()].filter(
      (claim) =>
        claim.spec.cluster.id === steady.id &&
        timeOfStep(claim.status, 'ready') !== undefined &&
        !isHeld(claim) &&
        !faults.killedGuests.has(roleOf(claim)) &&
        !claim.status.message?.startsWith('It held no work'),
    );
    expect({
      doubled: [...ledger.doubled],
      healthyGivenUp: [...ledger.healthyGivenUp(faults.killedGuests), ...givenUp],
      lostClusters,
    }).toEqual({ doubled: [], healthyGivenUp: [], lostClusters: 0 });
  };
  const expectRecovery = async () => {
    const since = Date.now();
    await until(
      work.progressOf(() => true),
      RECOVERY_LIMIT_MS,
    );
    const balanced = { guestsWithNoClaim: [], claimsWithNoGuest: [] };
    await until(async () => expect(await ledger.mismatches()).toEqual(balanced), RECOVERY_LIMIT_MS);
    for (const tenant of tenants) expect(await eventually(() => tenant.lostWrites())).toEqual([]);
    expectNoHarm();
    say(`All is well again, after ${Math.round((Date.now() - since) / 1_000)}s.`);
  };

  const struck: string[] = [];
  const recoveries: number[] = [];
  for (let wave = 1; struck.length < FAULTS; wave++) {
    const ends: Promise<unknown>[] = [];
    try {
      // Once, halfway, the wave falls in an outage that is longer than a node's grace.
      const outage = wave === Math.ceil(FAULTS / WAVE / 2) ? await faults.pausePath() : undefined;
      if (outage) ends.push(sleep(OUTAGE_MS).then(outage.end));
      if (outage) say(`outage ${outage.target}`);
      for (let left = Math.min(WAVE, FAULTS - struck.length); left > 0; left--) {
        const { kind, target, end } = await faults.strike();
        const lastsMs = random.between(500, random.chance(0.1) ? 20_000 : 6_000);
        if (end) ends.push(sleep(lastsMs).then(end));
        struck.push(`${kind} ${target.replace(/ [\w-]{12,}$|-\d$/, '')}`);
        say(`${struck.length}: ${kind} ${target}${end ? ` for ${lastsMs} ms` : ''}`);
        await sleep(random.between(0, 1_200));
      }
    } finally {
      await Promise.all(ends);
    }
    const since = Date.now();
    await until(
      work.progressOf((name) => name.startsWith('writes')),
      SERVING_LIMIT_MS,
    );
    recoveries.push(Date.now() - since);
    say(`Writes are taken again, after ${recoveries.at(-1)} ms.`);
    expectNoHarm();
    if (wave % WAVES_BETWEEN_CHECKS === 0 || struck.length === FAULTS) await expectRecovery();
  }

  await work.stop();
  for (const tenant of tenants) expect(await tenant.lostWrites()).toEqual([]);
  for (const api of [stack.api, second, third])
    for (const { metadata } of await api.listClusters()) await api.deleteCluster(metadata.name);
  await until(async () => {
    for (const kind of [Clusters, NodeClaims, ComputeContracts, Infras])
      expect((await ledger.api.list<any>(kind)).items).toEqual([]);
    expect(listGuests(stack.folder)).toEqual([]);
    expect(readdirSync(`/sys/class/net/${stack.folder.bridge}/brif`)).toEqual([]);
    expect(readdirSync(stack.folder.data('gateway/control-planes'))).toEqual([]);
  }, RECOVERY_LIMIT_MS);
  expect([...ledger.doubled]).toEqual([]);

  const tally = (names: string[]) =>
    Object.entries(Object.groupBy(names.toSorted(), String))
      .map(([name, all]) => `${name} ${all!.length}`)
      .join(', ');
  const sum = (count: (tenant: Tenant) => number) => tenants.reduce((all, tenant) => all + count(tenant), 0);
  recoveries.sort((a, b) => a - b);
  say(`Faults: ${tally(struck)}`);
  say(
    `Claims: ${tally([...ledger.claims.values()].map(({ status }) => status.phase))}. Guests: ${ledger.guests.size}`,
  );
  say(
    `Acknowledged: ${sum((each) => each.configMaps.length)} ConfigMaps, ${sum((each) => each.secrets.length)} secrets`,
  );
  say(`Rounds: ${[...work.routines].map(([name, { rounds }]) => `${name} ${rounds}`).join(', ')}`);
  say(
    `From a wave's end to writes: median ${recoveries[recoveries.length >> 1]} ms, longest ${recoveries.at(-1)} ms`,
  );
}
