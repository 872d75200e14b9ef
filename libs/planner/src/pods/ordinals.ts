import type { Pod } from '@ebbtide/pods';
import type { StatefulSet } from 'kubernetes-types/apps/v1';
import type { Storage } from './storage';

/** Yields, endlessly and in order, the names of the pods that a StatefulSet has not created yet. */
export function* missingNames(set: StatefulSet, made: readonly Pod[]): Generator<string, never> {
  const taken = new Set(made.map(({ metadata }) => metadata?.name));
  for (let ordinal = set.spec?.ordinals?.start ?? 0; ; ordinal++) {
    const name = `${set.metadata?.name ?? ''}-${ordinal}`;
    if (!taken.has(name)) yield name;
  }
}

/** The pod with the durable volumes that its StatefulSet's templates will give it. */
export function withDurableVolumes(pod: Pod, set: StatefulSet, storage: Storage): Pod {
  const own = (set.spec?.volumeClaimTemplates ?? [])
    .map(({ metadata: { name = '' } = {} }) => ({
      name,
      persistentVolumeClaim: { claimName: `${name}-${pod.metadata?.name ?? ''}` },
    }))
    .filter((volume) => storage.mountOf(pod, volume).durable);
  if (!pod.spec || own.length === 0) return pod;
  return { ...pod, spec: { ...pod.spec, volumes: [...own, ...(pod.spec.volumes ?? [])] } };
}
