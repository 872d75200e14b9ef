import type { Container, PodSpec, ResourceRequirements } from 'kubernetes-types/core/v1';
import { larger, NOTHING, plus, readResources, type Resources } from './resources';

export type SpecWithResources = PodSpec & { resources?: ResourceRequirements };

/** What the scheduler sets aside for a pod. Throws if a quantity can't be read. */
export function requestsOf(spec: SpecWithResources): Resources {
  // A limit with no request is the request.
  const total = aggregate(spec, ({ resources }) =>
    resources?.limits ? { ...resources.limits, ...resources.requests } : resources?.requests,
  );
  if (spec.resources) {
    const { requests, limits } = spec.resources;
    const all = [...(spec.initContainers ?? []), ...spec.containers];
    for (const name of ['cpu', 'memory'] as const) {
      // The pod's own limit stands in only where no container asks for any.
      const asked = all.some(
        ({ resources }) => (resources?.requests?.[name] ?? resources?.limits?.[name]) !== undefined,
      );
      const own = requests?.[name] ?? (asked ? undefined : limits?.[name]);
      if (own !== undefined) total[name] = readResources({ [name]: own })[name];
    }
  }
  total.pods = 1;
  return spec.overhead ? plus(total, readResources(spec.overhead)) : total;
}

/** The most that a pod's containers have at once, of what `listOf` reads from each. */
export function aggregate(
  spec: PodSpec,
  listOf: (container: Container) => Record<string, string> | undefined,
): Resources {
  let sidecars = NOTHING;
  let initPeak = NOTHING;
  for (const container of spec.initContainers ?? []) {
    // A sidecar keeps running under every container that starts after it.
    const during = plus(sidecars, readResources(listOf(container)));
    if (container.restartPolicy === 'Always') sidecars = during;
    initPeak = larger(initPeak, during);
  }
  let running = sidecars;
  for (const container of spec.containers) running = plus(running, readResources(listOf(container)));
  return larger(initPeak, running);
}
