import type { Container, PodSpec } from '@ebbtide/pods';
import { larger, NOTHING, plus, readResources, type Resources } from './resources';

/** The resources that the scheduler reserves for a pod. Throws if a quantity can't be parsed. */
export function requestsOf(spec: PodSpec): Resources {
  // A limit with no request is the request.
  const total = aggregate(spec, ({ resources }) =>
    resources?.limits ? { ...resources.limits, ...resources.requests } : resources?.requests,
  );
  if (spec.resources) {
    const { requests, limits } = spec.resources;
    for (const name of ['cpu', 'memory'] as const) {
      // The pod-level limit serves as the request only if no container sets that resource.
      const asked = containersOf(spec).some(
        ({ resources }) => (resources?.requests?.[name] ?? resources?.limits?.[name]) !== undefined,
      );
      const own = requests?.[name] ?? (asked ? undefined : limits?.[name]);
      if (own !== undefined) total[name] = readResources({ [name]: own })[name];
    }
  }
  total.pods = 1;
  return spec.overhead ? plus(total, readResources(spec.overhead)) : total;
}

/** The peak, over a pod's life, of the resources that `listOf` reads from each of its containers. */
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

export function containersOf(spec: PodSpec | undefined): Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}
