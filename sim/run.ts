import { promisify } from 'node:util';
import { checkRemoval, checkState, checkTeardown } from './checks/invariants';
import { Loop } from './engine/loop';
import { Random } from './engine/random';
import { Faults } from './faults';
import type { Change } from './models/store';
import { fail, newWorld, note, world, type World } from './world';

/** Longer than a boot time-out, a drain's limit and the longest back-off together. */
const RECOVERY_MS = 30 * 60_000;
const realImmediate = promisify(setImmediate);
const MAX_STEPS = 500_000;
const NOTED = ['clusters', 'volumes', 'nodeclaims', 'computecontracts', 'nodes', 'pods'];

export interface Runner {
  runFor(ms: number): Promise<void>;
  /** Each condition says what is still wrong. One that is not met in time fails the check of its name. */
  runUntil(conditions: Record<string, () => string | undefined>): Promise<void>;
}

export interface Scenario {
  install(): void;
  play(runner: Runner): Promise<void>;
}

/** One whole run. */
export async function run(scenario: Scenario, seed: number): Promise<World & { steps: number }> {
  const { loop } = newWorld({ loop: new Loop(), random: new Random(seed) });
  const faults = (world.faults = new Faults());
  scenario.install();
  world.hosting.store.listeners.add(noteChange).add(checkTeardown);
  for (const tenant of world.tenants)
    tenant.store.listeners.add(noteChange).add((change) => checkRemoval(tenant, change));

  let steps = 0;
  const runFor = async (ms: number): Promise<void> => {
    let over = false;
    loop.after(ms, () => (over = true));
    while (!over && !world.failure) {
      try {
        const { owner } = await loop.step();
        checkState();
        if (owner) faults.mayCrash(owner);
      } catch (error) {
        fail('no uncaught error', (error as Error).stack ?? String(error));
      }
      if (++steps > MAX_STEPS) fail('comes to rest', `The run took over ${MAX_STEPS} steps.`);
    }
  };
  const runUntil = async (conditions: Record<string, () => string | undefined>): Promise<void> => {
    for (const limit = loop.now + RECOVERY_MS; !world.failure;) {
      await runFor(5_000);
      const unmet = Object.entries(conditions).find(([, whyNot]) => whyNot());
      if (!unmet) return;
      if (loop.now > limit) fail(unmet[0], unmet[1]()!);
    }
  };

  await scenario.play({ runFor, runUntil });
  // Node reports a rejection that nobody handled only once it is out of ticks.
  await realImmediate();
  return { ...world, steps };
}

function noteChange({ plural, before, after, by }: Change): void {
  if (!NOTED.includes(plural)) return;
  const { metadata, spec, status } = (after ?? before)!;
  const { phase, teardown, drain, message, conditions, reason, hibernation, usedUntil } = status;
  const state = after
    ? [
        phase,
        reason,
        hibernation && (hibernation.wokenAt ? 'waking' : 'hibernating'),
        usedUntil && `used until ${usedUntil}`,
        spec.attachment && `attached to ${spec.attachment.node}`,
        metadata.deletionTimestamp && 'deleting',
        drain?.mode,
        teardown,
        spec.nodeName,
        spec.unschedulable && 'cordoned',
        conditions?.[0] && `${conditions[0].type}=${conditions[0].status}`,
        message,
      ]
    : ['gone'];
  note(
    `${by ?? 'tenant'} writes ${plural}/${spec.claim?.name ?? metadata.name}: ${state.filter(Boolean).join(' ')}`,
  );
}
