import { hasUnreleasedNodes } from '@ebbtide/clusters';
import { isAsleep, isDeleting, isSwitchedOn, wasUsedInSleep, type Cluster } from '@ebbtide/sdk';
import { grantStatusWhileStopped } from './access';
import { rotationWanted } from './ca-rotation';
import type { Observed, Step } from './observed';
import { servingStep } from './serving';
import { phaseFields, reportStep, type Phase } from './status';
import { upgradeStep } from './upgrade';

/** Decides the next step for one cluster. The reconciler calls it after each step, until it returns `wait`. */
export function nextStep(cluster: Cluster, observed: Observed): Step {
  const { spec, status } = cluster;
  const { instance } = status;
  const stop: Step | undefined = observed.held ? { do: 'stop' } : undefined;
  const waitIn = (phase: Phase): Step => reportStep(cluster, phaseFields(phase)) ?? { do: 'wait' };
  // Update the status before stopping, so that no request is sent to a control plane that is being stopped.
  const stopIn = (phase: Phase): Step =>
    reportStep(cluster, { ...phaseFields(phase), ...grantStatusWhileStopped(cluster, observed.now) }) ??
    stop ?? { do: 'wait' };

  if (isDeleting(cluster)) {
    if (observed.claims.length > 0)
      return waitIn({ phase: 'Draining', message: "The cluster's nodes are being released.", instance });
    return reportStep(cluster, phaseFields({ phase: 'Draining' })) ?? stop ?? { do: 'erase' };
  }
  if (status.phase === 'Draining')
    return waitIn({ phase: 'Draining', message: 'A draining cluster can only be deleted.', instance });
  if (spec.restoring) return waitIn({ phase: 'Initializing', message: 'A backup is being restored.' });
  // Releasing a node ends with deleting its Node, so the API server runs until all nodes are released.
  if (!isSwitchedOn(cluster) && !hasUnreleasedNodes(observed))
    return stopIn({
      phase: 'Unavailable',
      reason: 'off',
      message: spec.suspended ? 'Its owner is suspended.' : undefined,
    });

  const upgrade = upgradeStep(cluster, observed);
  if (upgrade) return upgrade;
  const wakes =
    wasUsedInSleep(cluster) ||
    hasUnreleasedNodes(observed) ||
    observed.sleepAfterMs === Infinity ||
    status.upgrade?.step === 'Starting' ||
    rotationWanted(cluster);
  if (isAsleep(cluster) && !wakes) return stopIn(status);
  return servingStep(cluster, observed);
}
