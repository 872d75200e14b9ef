import { promisify } from 'node:util';
import { DEFAULT_SHAPES } from '../../libs/settings/src/shapes';
import { leftover } from '../checks/end-conditions';
import { liveClaims } from '../checks/invariants';
import { Loop } from '../engine/loop';
import { Random } from '../engine/random';
import { Faults } from '../faults';
import { openMarket, start } from '../installation';
import { isServing, type Tenant } from '../models/tenant';
import type { Service } from '../services';
import { removeWork } from '../workloads';
import { newWorld, world } from '../world';
import type { Scenario } from './scenarios';

export const MODELS = 'models';
const PHASE_LIMIT_MS = 30 * 60_000;
const CHURN_SECONDS = 60;
/** Of all pods, each second. */
const CHURN_SHARE = 0.001;
const realImmediate = promisify(setImmediate);

export interface Phase {
  name: string;
  simulatedMs: number;
  /** By service, and for the models. */
  cpuMs: Record<string, number>;
}

export interface Measurement {
  phases: Phase[];
  /** By service: what is freed when it ends, with all the work running. */
  heapBytes: Record<string, number>;
  /** As JSON, in the hosting cluster. */
  largestBytes: { infra: number; snapshot: number };
}

/** With no faults: start, rent for all the work, replace pods, restart, and give everything back. */
export async function measure(scenario: Scenario, share: number): Promise<Measurement> {
  newWorld({ loop: new Loop(), random: new Random(1) }).faults = new Faults();
  openMarket(['fair'], ['go', 'deno']);
  scenario.populate(share);
  const { tenants, loop } = world;
  const phases: Phase[] = [];

  // One shape, so that the work needs a known number of nodes.
  start({ shapes: DEFAULT_SHAPES.slice(-1) });
  phases.push(await runPhase('Start', after(30_000)));

  for (const tenant of tenants) scenario.deploy(tenant, share);
  const nodes = scenario.nodes * share;
  phases.push(await runPhase('Rent', () => tenants.every(runsAll)));
  expectGuests(nodes);

  for (let second = 0; second < CHURN_SECONDS; second++) loop.after(second * 1_000, churn);
  const churned = after(CHURN_SECONDS * 1_000);
  phases.push(await runPhase('Replace pods', () => churned() && tenants.every(runsAll)));

  const largestBytes = { infra: largestOf('infras'), snapshot: largestOf('configmaps') };
  const heapBytes: Measurement['heapBytes'] = {};
  for (const service of world.services) heapBytes[service.name] = await heapOf(service);
  phases.push(await runPhase('Restart', after(30_000)));
  expectGuests(nodes);

  tenants.forEach(removeWork);
  phases.push(await runPhase('Release', () => !leftover()));
  return { phases, heapBytes, largestBytes };
}

function after(ms: number): () => boolean {
  const end = world.loop.now + ms;
  return () => world.loop.now >= end;
}

function runsAll({ store }: Tenant): boolean {
  const wanted = store.list('deployments').reduce((sum, { spec }) => sum + spec.replicas, 0);
  return store.list('pods').filter(isServing).length === wanted;
}

function expectGuests(nodes: number): void {
  const [claims, guests] = [liveClaims().length, world.guests.length];
  if (claims !== nodes || guests !== nodes)
    throw new Error(
      `The work needs ${nodes} nodes. There are ${claims} live NodeClaims, and ${guests} guests booted.`,
    );
}

function largestOf(plural: string): number {
  return world.hosting.store
    .list(plural)
    .reduce((most, each) => Math.max(most, JSON.stringify(each).length), 0);
}

function churn(): void {
  for (const { store } of world.tenants)
    for (const pod of store.list('pods')) if (world.random.chance(CHURN_SHARE)) store.delete('pods', pod);
}

/** A step's time goes to the service whose timer or message it is. */
async function runPhase(name: string, isOver: () => boolean): Promise<Phase> {
  const { loop } = world;
  const [began, cpuMs] = [loop.now, {} as Phase['cpuMs']];
  do {
    if (loop.now - began > PHASE_LIMIT_MS)
      throw new Error(`The phase "${name}" does not end:\n${world.history.slice(-20).join('\n')}`);
    let paused = false;
    loop.after(1_000, () => (paused = true));
    for (let before = cpuNow(); !paused;) {
      const payer = (await loop.step()).owner?.name ?? MODELS;
      const now = cpuNow();
      cpuMs[payer] = (cpuMs[payer] ?? 0) + now - before;
      before = now;
    }
  } while (!isOver());
  return { name, simulatedMs: loop.now - began, cpuMs };
}

function cpuNow(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1_000;
}

/** It starts again once the other has been measured too. */
async function heapOf(service: Service): Promise<number> {
  const before = await liveHeap();
  service.crash(5_000);
  // A request that is on its way holds its sender.
  await runPhase('End', () => true);
  return before - (await liveHeap());
}

async function liveHeap(): Promise<number> {
  world.loop.forgetEnded();
  for (const server of world.servers.values()) server.forgetEnded();
  await realImmediate();
  gc!();
  return process.memoryUsage().heapUsed;
}
