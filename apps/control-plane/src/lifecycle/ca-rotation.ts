import { isOutdated, type Cluster } from '@ebbtide/sdk';
import type { Build } from '../runtime/runtime';
import type { Observed, Step } from './observed';
import { reportStep } from './status';

// A CA rotation restarts the control plane twice: first to trust the new CA, and then, once every node trusts the new
// CA and has a certificate from it, to drop the old one.

export function rotationWanted({ spec, status }: Cluster): boolean {
  return status.caRotation !== undefined || (spec.caGeneration ?? 0) > (status.caGeneration ?? 0);
}

export function caBuild({ status: { caGeneration = 0, caRotation } }: Cluster): Omit<Build, 'version'> {
  if (caRotation?.step === 'Retiring') return { ca: caRotation.to, trustsNextCa: false };
  return { ca: caGeneration, trustsNextCa: caRotation !== undefined };
}

/** The next step of a CA rotation. Call it only for a ready control plane that was started with `caBuild`. */
export function rotationStep(cluster: Cluster, { claims }: Observed): Step | undefined {
  if (!rotationWanted(cluster)) return undefined;
  const { caRotation, nodeGeneration = 0 } = cluster.status;
  const to = caRotation?.to ?? cluster.spec.caGeneration ?? 0;
  switch (caRotation?.step) {
    case undefined:
      return reportStep(cluster, { caRotation: { to, step: 'Trusting' } });
    case 'Trusting':
      return reportStep(cluster, {
        caRotation: { to, step: 'ReplacingNodes' },
        nodeGeneration: nodeGeneration + 1,
      });
    case 'ReplacingNodes':
      if (claims.some((claim) => claim.status.teardown !== 'Done' && isOutdated(claim, cluster)))
        return undefined;
      return reportStep(cluster, { caRotation: { to, step: 'Retiring' } });
    case 'Retiring':
      return reportStep(cluster, { caRotation: undefined, caGeneration: to });
  }
}
