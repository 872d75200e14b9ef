import { leftover, strayGuest, waitingPod } from './checks/end-conditions';
import { install } from './installation';
import type { Scenario } from './run';
import { removeWork, use } from './workloads';
import { note, world } from './world';

/** Clusters that are always awake: work under faults, recovery, and then the end of all work. */
export const NODES: Scenario = {
  install,
  async play({ runFor, runUntil }) {
    const faultyMs = world.random.between(30_000, 150_000);
    world.faults.start(faultyMs);
    for (const tenant of world.tenants) use(tenant, faultyMs);
    await runFor(faultyMs);
    if (!world.failure) world.faults.stop();
    await runUntil({ 'pods run': waitingPod, 'no guest left': strayGuest });
    if (!world.failure) {
      note('All work is removed');
      world.tenants.forEach(removeWork);
    }
    await runUntil({ 'no guest left': leftover });
  },
};
