import { promisify } from 'node:util';
import { leftover, strayGuest, waitingPod } from './checks/end-conditions';
import { checkRemoval, checkState, checkTeardown } from './checks/invariants';
import { Loop } from './engine/loop';
import { Random } from './engine/random';
import { Faults } from './faults';
import { install } from './installation';
import type { Change } from './models/store';
import { removeWork, use } from './workloads';
import { fail, newWorld, note, world, type World } from './world';

/** Longer than a boot time-out, a drain's limit and the longest back-off together. */
const RECOVERY_MS = 30 * 60_000;
const realImmediate = promisify(setImmediate);
const MAX_STEPS = 500_000;

/** One whole run: work under faults, recovery, and then the end of all work. */
export async function run(seed: number): Promise<World & { steps: number }> {
  const { loop, random } = newWorld({ loop: new Loop(), random: new Random(seed) });
  const faults = (world.faults = new Faults());
  install();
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

  const faultyMs = random.between(30_000, 150_000);
  faults.start(faultyMs);
  for (const tenant of world.tenants) use(tenant, faultyMs);
  await runFor(faultyMs);
  if (!world.failure) faults.stop();
  await runUntil({ 'pods run': waitingPod, 'no guest left': strayGuest });
  if (!world.failure) {
    note('All work is removed');
    world.tenants.forEach(removeWork);
  }
  await runUntil({ 'no guest left': leftover });
  // Node reports a rejection that nobody handled only once it is out of ticks.
  await realImmediate();
  return { ...world, steps };
}

function noteChange({ plural, before, after, by }: Change): void {
  if (!['nodeclaims', 'computecontracts', 'nodes', 'pods'].includes(plural)) return;
  const { metadata, spec, status } = (after ?? before)!;
  const { phase, teardown, drain, message, conditions } = status;
  const state = after
    ? [
        phase,
        metadata.deletionTimestamp && 'deleting',
        drain?.mode,
        teardown,
        spec.nodeName,
        spec.unschedulable && 'cordoned',
        conditions && `${conditions[0].type}=${conditions[0].status}`,
        message,
      ]
    : ['gone'];
  note(
    `${by ?? 'tenant'} writes ${plural}/${spec.claim?.name ?? metadata.name}: ${state.filter(Boolean).join(' ')}`,
  );
}
