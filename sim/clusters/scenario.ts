import { leftover, strayGuest, waitingPod } from '../checks/end-conditions';
import { checkKeys, noteLateSecret, remains } from '../checks/erasure';
import { heldRequest, idleCost } from '../checks/sleep';
import { BOOT_TIMEOUT_MS } from '../checks/invariants';
import { openMarket, signIn, start } from '../installation';
import type { Tenant } from '../models/tenant';
import type { Runner, Scenario } from '../run';
import { removeWork } from '../workloads';
import { fail, note, world } from '../world';
import { Host } from './host';
import { CLUSTER_INCIDENTS } from './incidents';
import { createTenant, deleteCluster, useCluster } from './owner';
import { Request } from './requests';
import { startReplicas } from './services';

const SETTINGS = {
  leaseDurationMs: 300_000,
  bootTimeoutMs: BOOT_TIMEOUT_MS,
  releaseTimeoutMs: 60_000,
  streams: ['wss://stream.test'],
  publicUrl: 'https://gateway.test',
  egressListen: { host: 'gateway.test', port: 443 },
  nodeBundle: 'bundle',
  wakeConcurrency: 1,
};

/** Clusters from their creation to their deletion: use under faults, and then each way to sleep and to wake. */
export const CLUSTERS: Scenario = {
  install() {
    openMarket(world.random.chance(0.5) ? ['sly', 'fair'] : ['fair']);
    world.host = new Host();
    const owner = signIn('owner');
    const names = world.random.chance(0.15) ? ['alpha', 'beta'] : ['alpha'];
    world.tenants = names.map((name) => createTenant(owner, name));
    world.hosting.store.listeners.add(checkKeys).add(noteLateSecret);
    start(SETTINGS);
    world.services.push(...startReplicas(SETTINGS));
  },

  async play(runner) {
    const { runFor, runUntil } = runner;
    const requests: Request[] = [];
    const faultyMs = world.random.between(60_000, 240_000);
    // Otherwise few databases would have started before the faults stop.
    if (world.random.chance(0.5)) await runFor(14_000);
    world.faults.start(faultyMs, CLUSTER_INCIDENTS);
    for (const tenant of world.tenants) useCluster(tenant, faultyMs, requests);
    await runFor(faultyMs);
    if (world.failure) return;
    world.faults.stop();
    await runUntil({ 'requests are answered': () => heldRequest(requests) });
    await runUntil({ 'idle costs nothing': () => idleCost() ?? faultInProgress() });

    const visits = await wake(runner, 'Ingress');
    await runUntil({ 'pods run': waitingPod, 'no guest left': strayGuest });
    if (world.failure) return;
    note('All work is removed');
    // The visitors stay, so that the clusters can't hibernate before they have no pods.
    kept().forEach(removeWork);
    await runUntil({ 'no guest left': leftover });
    for (const visit of visits) visit.close();
    await runUntil({ 'idle costs nothing': idleCost });

    for (const request of await wake(runner, 'KubernetesAPI')) request.close();
    if (world.failure) return;
    kept().forEach(deleteCluster);
    await runUntil({ 'deletion completes': remains });
  },
};

function kept(): Tenant[] {
  return world.tenants.filter(({ isDeleted }) => !isDeleted);
}

/** An outage, a pause or a switch-off can last beyond the time at which faults stop. */
function faultInProgress(): string | undefined {
  const { loop, faults, hosting } = world;
  const isOff = hosting.store.list('clusters').some(({ spec }) => !spec.running);
  return isOff || loop.now < faults.lastEndsAt ? 'A fault has not ended.' : undefined;
}

/** Sends each idle cluster one request, which must be served. */
async function wake({ runUntil }: Runner, kind: Request['kind']): Promise<Request[]> {
  if (world.failure) return [];
  const requests = kept().map((tenant) => new Request(tenant, kind));
  await runUntil({ 'requests are answered': () => heldRequest(requests) });
  const refused = requests.find(({ outcome }) => outcome !== 'served');
  if (refused)
    fail('requests are answered', `${refused} was not served: ${refused.outcome ?? 'it was lost'}.`);
  return requests;
}
