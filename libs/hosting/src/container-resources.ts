import { toMillis } from '@ebbtide/sdk';
import type { ResourceRequirements } from 'kubernetes-types/core/v1';

/**
 * Raises the CPU limit to the CPU request. Helm merges the chart's default limit with the operator's own request, and
 * Kubernetes rejects a limit that is below the request.
 */
export function withRoomForCpuRequest(resources?: ResourceRequirements): ResourceRequirements | undefined {
  const [request, limit] = [resources?.requests?.['cpu'], resources?.limits?.['cpu']];
  return request && limit && toMillis(request) > toMillis(limit)
    ? { ...resources, limits: { ...resources?.limits, cpu: request } }
    : resources;
}
