import { namespaceOf, type Container, type Pod } from '@ebbtide/pods';
import type { LimitRange, PodTemplateSpec } from 'kubernetes-types/core/v1';
import type { RuntimeClass } from 'kubernetes-types/node/v1';

export interface Policies {
  limitRanges: readonly LimitRange[];
  runtimeClasses: readonly RuntimeClass[];
}

/** The pod that the API server would store for a template, as far as that changes where it fits. */
export function withDefaults(
  { metadata, spec = { containers: [] } }: PodTemplateSpec,
  { limitRanges, runtimeClasses }: Policies,
): Pod {
  const ranges = limitRanges
    .filter((range) => namespaceOf(range) === namespaceOf({ metadata }))
    .flatMap((range) => range.spec?.limits ?? [])
    .filter(({ type }) => type === 'Container');
  // The first range to name a resource decides. A range's own gaps are filled as the API server fills them.
  const merged = (of: (range: (typeof ranges)[number]) => object): Record<string, string> =>
    ranges.reduceRight((all, range) => ({ ...all, ...of(range) }), {});
  const limits = merged((range) => ({ ...range.max, ...range.default }));
  const requests = merged((range) => ({
    ...range.min,
    ...range.max,
    ...range.default,
    ...range.defaultRequest,
  }));
  const defaulted = ({ resources: own, ...container }: Container): Container => ({
    ...container,
    resources: {
      ...own,
      limits: { ...limits, ...own?.limits },
      requests: { ...requests, ...own?.limits, ...own?.requests },
    },
  });
  const runtime = spec.runtimeClassName
    ? runtimeClasses.find((each) => each.metadata?.name === spec.runtimeClassName)
    : undefined;
  return {
    metadata,
    spec: {
      ...spec,
      ...(ranges.length > 0 && {
        containers: spec.containers.map(defaulted),
        initContainers: spec.initContainers?.map(defaulted),
      }),
      ...(runtime && {
        overhead: runtime.overhead?.podFixed ?? spec.overhead,
        nodeSelector: { ...runtime.scheduling?.nodeSelector, ...spec.nodeSelector },
        tolerations: [...(spec.tolerations ?? []), ...(runtime.scheduling?.tolerations ?? [])],
      }),
    },
  };
}
