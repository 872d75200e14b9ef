import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { it } from '@jest/globals';
import { countFrom, say, withStack } from './campaign';
import { chance } from './chance';
import { Checker } from './checker';
import { Disk } from './disk';
import { Faults, type Fault } from './faults';
import { Ledger } from './ledger';
import { populate, STEADY } from './population';
import { Work } from './work';

const FAULTS = countFrom('CHAOS_FAULTS', 500);
const WAVE = 10;
const WAVES_BETWEEN_CHECKS = 10;
/** The tenant takes a silent node for not Ready after 50 seconds, and then the loss grace passes. */
const OUTAGE_MS = 100_000;
const env = { EBBTIDE_ADMISSION: 'vouched', EBBTIDE_NODE_LOSS_GRACE: '40s', EBBTIDE_APISERVER_GOGC: '400' };

const struck: string[] = [];

it(`loses nothing under ${FAULTS} faults, and recovers by itself`, async () => {
  const disk = await Disk.mount();
  await withStack(join(disk.path, 'stack'), { bidders: 3, env }, async (stack, signal) => {
    const [faults, work, ledger] = [new Faults(stack, disk), new Work(), new Ledger(stack, STEADY)];
    try {
      const population = await populate(stack, work);
      const checker = new Checker(stack, population, work, ledger, faults.killedGuests, signal);
      await strikeInWaves(faults, ledger, checker);
      say(`Claims: ${tally([...ledger.claims.values()].map(({ status }) => status.phase))}`);
      say(`Nodes given up, all with killed guests: ${ledger.givenUp().length}`);
      await checker.untilNothingIsLeft();
      for (const { name, configMaps, secrets } of population.tenants)
        say(`Acknowledged by ${name}: ${configMaps.length} ConfigMaps, ${secrets.length} secrets`);
      say(`Rounds: ${[...work.routines].map(([name, { rounds }]) => `${name} ${rounds}`).join(', ')}`);
    } finally {
      await work.stop();
      ledger.close();
    }
  }).finally(() => disk.unmount());
});

async function strikeInWaves(faults: Faults, ledger: Ledger, checker: Checker) {
  const waves = Math.ceil(FAULTS / WAVE);
  const recoveries: number[] = [];
  for (let number = 1; number <= waves; number++) {
    // A rental or a release takes half a second, which chance alone would seldom hit.
    let ambush: Promise<unknown> | undefined;
    ledger.onDeal = () =>
      (ambush ??= sleep(randomInt(0, 700))
        .then(() => faults.ambush())
        .then((fault) => fault && note(fault)));
    await wave(faults, number === Math.ceil(waves / 2));
    const since = Date.now();
    await checker.untilServing();
    recoveries.push(Date.now() - since);
    say(`Writes are taken again, after ${recoveries.at(-1)} ms.`);
    ledger.onDeal = undefined;
    await ambush;
    if (number % WAVES_BETWEEN_CHECKS > 0 && number < waves) continue;
    await checker.untilRecovered();
    say('All is well again.');
  }
  recoveries.sort((a, b) => a - b);
  say(`${struck.length} faults: ${tally(struck)}`);
  say(`From a wave's end to writes: median ${recoveries[waves >> 1]} ms, longest ${recoveries.at(-1)} ms`);
}

/** Faults that overlap. With `inOutage`, they fall in one that is longer than a node's grace. */
async function wave(faults: Faults, inOutage: boolean) {
  const ends: Promise<unknown>[] = [];
  const endAfter = (fault: Fault, ms: number) => {
    note(fault, ms);
    if (fault.end) ends.push(sleep(ms).then(fault.end));
  };
  try {
    if (inOutage) endAfter(await faults.pausePath(), OUTAGE_MS);
    for (let count = 0; count < WAVE; count++) {
      endAfter(await faults.strike(), randomInt(500, chance(0.1) ? 20_000 : 6_000));
      await sleep(randomInt(0, 1_200));
    }
  } finally {
    await Promise.all(ends);
  }
}

function note({ kind, target, end }: Fault, lastsMs?: number) {
  struck.push(`${kind} ${target.replace(/ (node-)?[\da-f-]{20,}$|-\d$/, '')}`);
  say(`${struck.length}: ${kind} ${target}${end ? ` for ${lastsMs} ms` : ''}`);
}

function tally(names: string[]) {
  const groups = Object.entries(Object.groupBy(names.toSorted(), String));
  return groups.map(([name, all]) => `${name} ${all!.length}`).join(', ');
}
