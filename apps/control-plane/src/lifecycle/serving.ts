import { isDeepStrictEqual } from 'node:util';
import { RENEWAL_AGE_MS } from '@ebbtide/pki';
import { versionOf, type Cluster } from '@ebbtide/sdk';
import type { Build, Instance } from '../runtime/runtime';
import { accessStatus, bootstrapDueAt } from './access';
import { caBuild, rotationStep } from './ca-rotation';
import type { Observed, Step } from './observed';
import { towardsSleep } from './sleeping';
import { entering, ownStatus, reporting, type OwnStatus } from './status';
import { provenAt, START_LIMIT_MS } from './upgrade';

/** An API server sends no notice that it is ready, so a starting one is asked this often. */
const STARTING_PROBE_MS = 20;
const FAILING_PROBE_MS = 500;
const IN_LINE_MS = 1_000;
const STRANGER_PROBE_MS = 5_000;

/** The next step for a cluster whose control plane should run. */
export function towardsServing(cluster: Cluster, observed: Observed): Step {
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
    reporting(cluster, { lastFailure: { at: new Date(crash.at).toISOString(), message: crash.message } });
  if (recorded) return recorded;
  if (!instance || mustRestart(instance, build, observed)) return towardsStart(cluster, observed, build);

  if (found.ready === undefined) return { do: 'probe' };
  if (!found.ready || !instance.address) return awaitApiServer(cluster, observed, instance);
  if (history.readySince === undefined) return { do: 'start-controllers' };
  const dueAt = bootstrapDueAt(cluster, observed, history.readySince);
  if (now >= dueAt) return { do: 'bootstrap' };

  // The instance is named even if the bootstrap failed, so that the nodes that might mend it can come.
  const { obstacle: ofAccess, ...access } = accessStatus(cluster, observed);
  const obstacle = instance.obstacle ?? ofAccess;
  const named = { id: instance.id, address: instance.address };
  const phase = entering({ phase: obstacle ? 'Initializing' : 'Ready', message: obstacle, instance: named });
  const step =
    reporting(cluster, { ...phase, ...access, url: observed.url, version: versionOf(cluster) }) ??
    rotationStep(cluster, observed) ??
    towardsSleep(cluster, observed, history.readySince);
  if (step.do !== 'wait') return step;
  return {
    do: 'wait',
    until: Math.min(step.until ?? Infinity, dueAt, provenAt(cluster, observed) ?? Infinity),
  };
}

/** Every certificate is issued anew at a start, and a port that another program took is left to it. */
function mustRestart({ build, startedAt }: Instance, wanted: Build, { crashes, now }: Observed): boolean {
  return (
    !isDeepStrictEqual(build, wanted) ||
    now - startedAt > RENEWAL_AGE_MS ||
    crashes.some(({ message }) => message.includes('address already in use'))
  );
}

function towardsStart(cluster: Cluster, observed: Observed, build: Build): Step {
  const { instance, found, now } = observed;
  const { status } = cluster;
  if (!instance && status.instance) {
    if (found.stranger === undefined) return { do: 'look-for-stranger' };
    const message = `An API server that this service did not start serves the cluster at ${status.instance.address}. It is left alone, and no second one is started.`;
    if (found.stranger)
      return reporting(cluster, failing(message, cluster)) ?? { do: 'wait', until: now + STRANGER_PROBE_MS };
  }
  if (found.startError !== undefined)
    return (
      reporting(cluster, { ...failing(found.startError, cluster), instance: undefined }) ?? {
        do: 'fail',
        error: found.startError,
      }
    );
  if (found.overQuota !== undefined) return overQuota(cluster, observed, found.overQuota);
  if (found.turn === undefined) return { do: 'take-turn' };
  const inLine: Step = { do: 'wait', until: now + IN_LINE_MS, inLine: true };
  // One that runs serves on until its turn comes.
  if (found.turn !== true && instance) return inLine;

  const message = found.turn === true ? undefined : `It waits to be started. ${found.turn}`;
  const announcement = reporting(cluster, {
    ...entering({ phase: 'Initializing', message }),
    version: versionOf(cluster),
  });
  // A start that keeps failing stays reported as failing.
  const isRetry = status.reason === 'failing' && !status.instance && !instance;
  if (announcement?.do === 'report' && !found.announced && !isRetry)
    return { do: 'announce', status: announcement.status };
  if (found.turn !== true) return inLine;
  return instance ? { do: 'stop' } : { do: 'start', build };
}

/** It starts when another of its owner's clusters stops. A CronJob that was due then runs late, or is missed. */
function overQuota(cluster: Cluster, { now }: Observed, message: string): Step {
  const waiting = entering({ phase: 'Unavailable', reason: 'quota', message });
  return reporting(cluster, waiting) ?? { do: 'wait', until: now + IN_LINE_MS };
}

function awaitApiServer(cluster: Cluster, { crashes, history, now }: Observed, instance: Instance): Step {
  const crash = crashes.find(({ program }) => program === 'kube-apiserver');
  const since = history.replacedAt ?? instance.startedAt;
  const starting = !crash && history.readySince === undefined && now - since < START_LIMIT_MS;
  const { obstacle } = instance;
  // Its address may be given to another pod.
  const namesAnother = (cluster.status.instance?.id ?? instance.id) !== instance.id;
  if (starting && !obstacle && !namesAnother)
    return { do: 'wait', until: now + STARTING_PROBE_MS, inLine: true };
  // The hosting cluster may be adding a node, so requests are held on, and the turn goes to another.
  if (starting)
    return (
      reporting(cluster, entering({ phase: 'Initializing', message: obstacle })) ?? {
        do: 'wait',
        until: now + FAILING_PROBE_MS,
      }
    );
  const message = crash
    ? `The API server is being started again. ${crash.message}`
    : (obstacle ?? 'The API server is not ready.');
  const status = { ...failing(message, cluster), ...(namesAnother && { instance: undefined }) };
  return reporting(cluster, status) ?? { do: 'wait', until: now + FAILING_PROBE_MS };
}

function failing(message: string, cluster: Cluster): Partial<OwnStatus> {
  return entering({
    phase: 'Unavailable',
    reason: 'failing',
    message,
    instance: ownStatus(cluster).instance,
  });
}
