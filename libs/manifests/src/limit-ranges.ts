import { aggregate, containersOf } from '@ebbtide/planner';
import { toMillis, toUnits } from '@ebbtide/sdk';
import type {
  Container,
  LimitRange,
  LimitRangeItem,
  PodSpec,
  ResourceRequirements,
} from 'kubernetes-types/core/v1';

/** In thousandths of a core for CPU, and whole units otherwise. */
type Amounts = (resource: string) => { request: number | undefined; limit: number | undefined };

/** Why the API server would refuse the resources of a pod that has its defaults. */
export function resourceRefusal(spec: PodSpec, ranges: readonly LimitRange[]): string | undefined {
  const containers = containersOf(spec);
  for (const { name, resources: { requests = {}, limits = {} } = {} } of containers) {
    for (const [resource, limit] of Object.entries(limits)) {
      const request = requests[resource];
      if (request !== undefined && toMillis(request) > toMillis(limit))
        return `Its container ${name} requests ${request} of ${resource}, which is above its limit of ${limit}.`;
    }
  }
  const subjects = [
    ...containers.map((each) => ({
      type: 'Container',
      name: `its container ${each.name}`,
      of: ofContainer(each),
    })),
    { type: 'Pod', name: 'the pod', of: ofPod(spec) },
  ];
  for (const { metadata, spec: range } of ranges)
    for (const item of range?.limits ?? [])
      for (const { type, name, of } of subjects) {
        const rule = type === item.type && brokenRule(item, of);
        if (rule) return `The LimitRange ${metadata?.name ?? ''} requires of ${name} ${rule}.`;
      }
  return undefined;
}

function brokenRule(
  { min = {}, max = {}, maxLimitRequestRatio = {} }: LimitRangeItem,
  amounts: Amounts,
): string | undefined {
  for (const [resource, least] of Object.entries(min)) {
    const { request = -1, limit = Infinity } = amounts(resource);
    if (Math.min(request, limit) < amountOf(resource, least))
      return `a ${resource} request of at least the minimum, ${least}`;
  }
  for (const [resource, most] of Object.entries(max)) {
    const { request = 0, limit = Infinity } = amounts(resource);
    if (Math.max(request, limit) > amountOf(resource, most))
      return `a ${resource} limit of at most the maximum, ${most}`;
  }
  for (const [resource, ratio] of Object.entries(maxLimitRequestRatio)) {
    const { request, limit } = amounts(resource);
    if (!request || !limit || limit * 1_000 > request * toMillis(ratio))
      return `a ${resource} limit and request in a ratio of at most ${ratio}`;
  }
  return undefined;
}

function amountOf(resource: string, quantity: string): number {
  return resource === 'cpu' ? toMillis(quantity) : toUnits(quantity);
}

function ofContainer({ resources }: { resources?: ResourceRequirements }): Amounts {
  return (resource) => {
    const [request, limit] = [resources?.requests?.[resource], resources?.limits?.[resource]].map(
      (quantity) => (quantity === undefined ? undefined : amountOf(resource, quantity)),
    );
    return { request: request ?? limit, limit };
  };
}

function ofPod(spec: PodSpec & { resources?: ResourceRequirements }): Amounts {
  return (resource) => {
    const total = (side: 'request' | 'limit'): number | undefined => {
      const of = (container: Container): number | undefined => ofContainer(container)(resource)[side];
      if (containersOf(spec).every((each) => of(each) === undefined)) return undefined;
      // The amounts are already integers, so any resource can be summed as if it were memory.
      return aggregate(spec, (container) => ({ memory: String(of(container) ?? 0) })).memory;
    };
    const own = ofContainer(spec)(resource);
    const stated = spec.resources?.requests?.[resource] !== undefined;
    return {
      request: stated ? own.request : (total('request') ?? own.request),
      limit: own.limit ?? total('limit'),
    };
  };
}
