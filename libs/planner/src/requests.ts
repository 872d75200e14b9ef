import { toMillis, toUnits } from '@ebbtide/sdk';
import type { Container, PodSpec, ResourceRequirements } from 'kubernetes-types/core/v1';
import { larger, NOTHING, plus, sum, type Resources } from './resources';

/** What the scheduler sets aside for a pod. Throws if a quantity can't be read. */
export function requestsOf(spec: PodSpec & { resources?: ResourceRequirements }): Resources {
  let sidecars = NOTHING;
  let initPeak = NOTHING;
  for (const container of spec.initContainers ?? []) {
    // A sidecar keeps running under every container that starts after it.
    const during = plus(sidecars, ofContainer(container));
    if (container.restartPolicy === 'Always') sidecars = during;
    initPeak = larger(initPeak, during);
  }
  const containers = larger(initPeak, plus(sidecars, sum(spec.containers.map(ofContainer))));
  const { cpu, memory } = spec.resources?.requests ?? {};
  const pod = {
    cpu: cpu === undefined ? containers.cpu : toMillis(cpu),
    memory: memory === undefined ? containers.memory : toUnits(memory),
    pods: 1,
  };
  return plus(pod, read(spec.overhead));
}

/** A limit with no request is the request. */
function ofContainer({ resources }: Container): Resources {
  return read({ ...resources?.limits, ...resources?.requests });
}

function read({ cpu, memory }: Record<string, string> = {}): Resources {
  return { cpu: toMillis(cpu ?? 0), memory: toUnits(memory ?? 0), pods: 0 };
}
