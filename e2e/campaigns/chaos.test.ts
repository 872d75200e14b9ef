import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { eventually } from '../support/shell';
import { countFrom, say, withStack } from './campaign';
import { chance } from './chance';
import { Checker } from './checker';
import { withDisks } from './disks';
import { Evidence } from './evidence';
import { Faults, type Fault } from './faults';
import { Ledger } from './ledger';
import { LEAST_NODES, populate } from './population';
import { Victims } from './victims';
import { Work } from './work';

const FAULTS = countFrom('CHAOS_FAULTS', 500);
const WAVE = 10;
const WAVES_BETWEEN_CHECKS = 10;
const WAVES_BETWEEN_POWER_CUTS = 5;
const OUTAGE_WAVE = 24;
/** The tenant takes a silent node for not Ready after 50 seconds, and then the loss grace passes. */
const OUTAGE_MS = 100_000;
const env = { EBBTIDE_ADMISSION: 'vouched', EBBTIDE_NODE_LOSS_GRACE: '40s', EBBTIDE_APISERVER_GOGC: '400' };

const struck: string[] = [];

it(`loses nothing under ${FAULTS} faults, and recovers by itself`, () =>
  withDisks((dir, disks) =>
    withStack(dir, { flags: ['--bidders', '3', '--records-only'], env }, async (stack, signal, kept) => {
      const victims = new Victims(stack.folder);
      const [faults, work] = [new Faults(stack, victims, disks), new Work()];
      const ledger = new Ledger(stack, LEAST_NODES);
      const evidence = new Evidence(stack, ledger, kept);
      try {
        const population = await populate(stack, work, ledger);
        await eventually(() => expect(victims.missing()).toEqual([]));
        const checker = new Checker(stack, population, work, ledger, faults.killedGuests, signal);
        say('The clusters are at work.');
        await strikeInWaves(faults, ledger, checker, work);
        expect(faults.lossyPowerCuts).toBeGreaterThan(0);
        say(`Power cuts that lost a file which was not synced: ${faults.lossyPowerCuts}`);
        say(`Claims: ${tally([...ledger.claims.values()].map(({ status }) => status.phase))}`);
        say(`Nodes given up, all with killed guests: ${ledger.givenUp().length}`);
        for (const subject of population.subjects) say(subject.summary());
        await checker.untilNothingIsLeft();
        expect(tally(evidence.crashes())).toBe('');
        say(`Nothing is left. The campaign has passed with ${struck.length} faults.`);
      } catch (error) {
        await evidence.keepResources();
        throw error;
      } finally {
        await evidence.close();
        await work.stop();
        ledger.close();
      }
    }),
  ));

async function strikeInWaves(faults: Faults, ledger: Ledger, checker: Checker, work: Work) {
  const waves = Math.ceil(FAULTS / WAVE);
  const recoveries: number[] = [];
  for (let number = 1; number <= waves; number++) {
    // A rental or a release takes half a second, which chance alone would seldom hit.
    let ambush: Promise<unknown> | undefined;
    ledger.onDeal = () =>
      (ambush ??= sleep(randomInt(0, 700))
        .then(() => faults.ambush())
        .then((fault) => fault && note(fault)));
    // Every second one follows a full check, so it finds every workload running.
    if (number % WAVES_BETWEEN_POWER_CUTS === 1) note(await faults.cutPower());
    await wave(faults, number === OUTAGE_WAVE);
    const since = Date.now();
    await checker.untilServing();
    recoveries.push(Date.now() - since);
    say(`Writes are taken again, after ${recoveries.at(-1)} ms.`);
    ledger.onDeal = undefined;
    await ambush;
    if (number % WAVES_BETWEEN_CHECKS > 0 && number < waves) continue;
    await checker.untilRecovered();
    say(
      `All is well again. Rounds: ${[...work.routines].map(([name, { rounds }]) => `${name} ${rounds}`).join(', ')}`,
    );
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
