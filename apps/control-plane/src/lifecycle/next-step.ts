import { holdsNodes } from '@ebbtide/clusters';
import { isAsleep, isDeleting, isSwitchedOn, wasUsedInSleep, type Cluster } from '@ebbtide/sdk';
import { grantsAtRest } from './access';
import { rotationWanted } from './ca-rotation';
import type { Observed, Step } from './observed';
import { towardsServing } from './serving';
import { entering, reporting, type Phase } from './status';
import { upgradeStep } from './upgrade';

/** What to do next about one cluster. It is asked again after each step, until the answer is to wait. */
export function nextStep(cluster: Cluster, observed: Observed): Step {
  const { spec, status } = cluster;
  const { instance } = status;
  const stop: Step | undefined = observed.held ? { do: 'stop' } : undefined;
  const stay = (phase: Phase): Step => reporting(cluster, entering(phase)) ?? { do: 'wait' };
  // The status goes first, so that nothing is sent to a control plane that is being stopped.
  const rest = (phase: Phase): Step =>
    reporting(cluster, { ...entering(phase), ...grantsAtRest(cluster, observed.now) }) ??
    stop ?? { do: 'wait' };

  if (isDeleting(cluster)) {
    if (observed.claims.length > 0)
      return stay({ phase: 'Draining', message: 'Its nodes are being given back.', instance });
    return reporting(cluster, entering({ phase: 'Draining' })) ?? stop ?? { do: 'erase' };
  }
  if (status.phase === 'Draining')
    return stay({ phase: 'Draining', message: 'It is draining, and can only be deleted.', instance });
  if (spec.restoring) return stay({ phase: 'Initializing', message: 'A backup is being restored.' });
  // Giving a node back ends with deleting its Node, which needs the API server.
  if (!isSwitchedOn(cluster) && !holdsNodes(observed))
    return rest({
      phase: 'Unavailable',
      reason: 'off',
      message: spec.suspended ? 'Its owner is suspended.' : undefined,
    });

  const upgrade = upgradeStep(cluster, observed);
  if (upgrade) return upgrade;
  const wakes =
    wasUsedInSleep(cluster) ||
    holdsNodes(observed) ||
    observed.sleepAfterMs === Infinity ||
    status.upgrade?.step === 'Starting' ||
    rotationWanted(cluster);
  if (isAsleep(cluster) && !wakes) return rest(status);
  return towardsServing(cluster, observed);
}
