import { isDeepStrictEqual } from 'node:util';
import { RENEWAL_AGE_MS } from '@ebbtide/pki';
import { versionOf, type Cluster } from '@ebbtide/sdk';
import type { Build, Instance } from '../runtime/runtime';
import { accessStatus, bootstrapDueAt } from './access';
import { caBuild, rotationStep } from './ca-rotation';
import type { Observed, Step } from './observed';
import { sleepStep } from './sleeping';
import { phaseFields, reportStep, type OwnStatus } from './status';
import { stableAt, START_LIMIT_MS } from './upgrade';

/** An API server does not signal that it is ready, so a starting one is polled at this interval. */
const STARTING_PROBE_MS = 20;
const FAILING_PROBE_MS = 500;
const START_QUEUE_RECHECK_MS = 1_000;
const SLOW_PROBE_MS = 5_000;

/** The next step for a cluster whose control plane should run. */
export function servingStep(cluster: Cluster, observed: Observed): Step {
  const { instance, crashes, found, history, now } = observed;
  const { upgrade } = cluster.status;
  const build = {
    version: upgrade?.step === 'Starting' ? upgrade.to : versionOf(cluster),
    ...caBuild(cluster),
    addresses: observed.addresses,
  };
  const crash = crashes.at(-1);
  const recorded =
    crash &&
    reportStep(cluster, { lastFailure: { at: new Date(crash.at).toISOString(), message: crash.message } });
  if (recorded) return recorded;
  if (!instance || mustRestart(instance, build, observed)) return startStep(cluster, observed, build);

  if (found.ready === undefined) return { do: 'probe' };
  if (!found.ready || !instance.address) return awaitApiServer(cluster, observed, instance);
  if (history.readySince === undefined) return { do: 'start-controllers' };
  const dueAt = bootstrapDueAt(cluster, observed, history.readySince);
  if (now >= dueAt) return { do: 'bootstrap' };

  // Publish the instance even if the bootstrap failed, so that nodes can join: it may need pods, such as a webhook's.
  const { obstacle: ofAccess, ...access } = accessStatus(cluster, observed);
  const obstacle = instance.obstacle ?? ofAccess;
  const ref = { id: instance.id, address: instance.address };
  const phase = phaseFields({ phase: obstacle ? 'Initializing' : 'Ready', message: obstacle, instance: ref });
  const step =
    reportStep(cluster, { ...phase, ...access, url: observed.url, version: versionOf(cluster) }) ??
    rotationStep(cluster, observed) ??
    sleepStep(cluster, observed, history.readySince);
  if (step.do !== 'wait') return step;
  return {
    do: 'wait',
    until: Math.min(step.until ?? Infinity, dueAt, stableAt(cluster, observed) ?? Infinity),
  };
}

/** A restart applies a changed build, renews all certificates, and moves off a port that another program took. */
function mustRestart({ build, startedAt }: Instance, wanted: Build, { crashes, now }: Observed): boolean {
  return (
    !isDeepStrictEqual(build, wanted) ||
    now - startedAt > RENEWAL_AGE_MS ||
    crashes.some(({ message }) => message.includes('address already in use'))
  );
}

function startStep(cluster: Cluster, observed: Observed, build: Build): Step {
  const { instance, found, now } = observed;
  const { status } = cluster;
  if (!instance && status.instance) {
    if (found.unmanagedServer === undefined) return { do: 'check-for-unmanaged-server' };
    const message = `An API server that this service did not start serves the cluster at ${status.instance.address}. It is left alone, and no second one is started.`;
    if (found.unmanagedServer)
      return reportStep(cluster, failing(message, cluster)) ?? { do: 'wait', until: now + SLOW_PROBE_MS };
  }
  if (found.startError !== undefined) {
    const failed = { ...failing(found.startError, cluster), instance: undefined };
    return reportStep(cluster, failed) ?? { do: 'fail', error: found.startError };
  }
  if (found.overQuota !== undefined) return overQuota(cluster, observed, found.overQuota);
  if (found.startSlot === undefined) return { do: 'acquire-start-slot' };
  const inStartQueue: Step = { do: 'wait', until: now + START_QUEUE_RECHECK_MS, inStartQueue: true };
  // A control plane that is due for a restart keeps serving until it gets a start slot.
  if (found.startSlot !== true && instance) return inStartQueue;

  const message =
    found.startSlot === true ? undefined : `The control plane is waiting to start. ${found.startSlot}`;
  const announcement = reportStep(cluster, {
    ...phaseFields({ phase: 'Initializing', message }),
    version: versionOf(cluster),
  });
  // A start that keeps failing stays reported as failing.
  const isRetry = status.reason === 'failing' && !status.instance && !instance;
  if (announcement?.do === 'report' && !found.announced && !isRetry)
    return { do: 'announce', status: announcement.status };
  if (found.startSlot !== true) return inStartQueue;
  return instance ? { do: 'stop' } : { do: 'start', build };
}

/**
 * The cluster starts when another of the account's clusters stops. A CronJob that is due meanwhile runs late, or not at
 * all.
 */
function overQuota(cluster: Cluster, { now }: Observed, message: string): Step {
  const waiting = phaseFields({ phase: 'Unavailable', reason: 'quota', message });
  return reportStep(cluster, waiting) ?? { do: 'wait', until: now + START_QUEUE_RECHECK_MS };
}

function awaitApiServer(cluster: Cluster, { crashes, history, now }: Observed, instance: Instance): Step {
  const crash = crashes.find(({ program }) => program === 'kube-apiserver');
  const since = history.replacedAt ?? instance.startedAt;
  const starting = !crash && history.readySince === undefined && now - since < START_LIMIT_MS;
  const { obstacle } = instance;
  // The status must not keep a replaced instance's address, which may be reused by another pod.
  const statusHasOldInstance = (cluster.status.instance?.id ?? instance.id) !== instance.id;
  if (starting && !obstacle && !statusHasOldInstance)
    return { do: 'wait', until: now + STARTING_PROBE_MS, inStartQueue: true };
  const recheck: Step = { do: 'wait', until: now + FAILING_PROBE_MS };
  // The hosting cluster may be adding a node. Stay Initializing, so that requests wait, but free the start slot.
  if (starting)
    return reportStep(cluster, phaseFields({ phase: 'Initializing', message: obstacle })) ?? recheck;
  const message = crash
    ? `The API server is restarting. ${crash.message}`
    : (obstacle ?? 'The API server is not ready.');
  const status = { ...failing(message, cluster), ...(statusHasOldInstance && { instance: undefined }) };
  return reportStep(cluster, status) ?? recheck;
}

function failing(message: string, cluster: Cluster): Partial<OwnStatus> {
  return phaseFields({ phase: 'Unavailable', reason: 'failing', message, instance: cluster.status.instance });
}
