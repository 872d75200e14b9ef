import { withDefaults } from '@ebbtide/planner';
import { namespaceOf } from '@ebbtide/pods';
import type { LimitRange, Pod, PodTemplateSpec } from 'kubernetes-types/core/v1';
import type { RuntimeClass } from 'kubernetes-types/node/v1';
import type { PriorityClass } from 'kubernetes-types/scheduling/v1';
import type { Inventory } from './inventory';
import { resourceRefusal } from './limit-ranges';

/** Simulates the admission plugins that run before quota: PriorityClass, RuntimeClass and LimitRange. */
export class Admission {
  private readonly limitRanges: Map<string, LimitRange[]>;
  private readonly runtimes = new Map<string | undefined, RuntimeClass>();
  private readonly priorities = new Map<string | undefined, number>([
    ['system-cluster-critical', 2_000_000_000],
    ['system-node-critical', 2_000_001_000],
  ]);
  private readonly defaultPriority: PriorityClass | undefined;

  /** `kubectl get all` lists no PriorityClasses or RuntimeClasses, so they are inferred from the admitted pods in `live`. */
  constructor(inventory: Inventory, live: readonly Pod[]) {
    for (const { spec } of live) {
      if (spec?.priorityClassName && spec.priority !== undefined)
        this.priorities.set(spec.priorityClassName, spec.priority);
      const name = spec?.runtimeClassName;
      if (name)
        this.runtimes.set(name, { metadata: { name }, handler: name, overhead: { podFixed: spec.overhead } });
    }
    for (const runtime of inventory.all('RuntimeClass')) this.runtimes.set(runtime.metadata?.name, runtime);
    const classes = inventory.all('PriorityClass');
    for (const { metadata, value } of classes) this.priorities.set(metadata?.name, value);
    this.defaultPriority = classes
      .filter(({ globalDefault }) => globalDefault)
      .sort((a, b) => a.value - b.value)[0];
    this.limitRanges = Map.groupBy(inventory.all('LimitRange'), namespaceOf);
  }

  /** The pod as it would be stored, or why it is refused. */
  admit(template: PodTemplateSpec): Pod | string {
    const { runtimeClassName, priorityClassName: named, nodeSelector = {} } = template.spec ?? {};
    if (named && !this.priorities.has(named)) return `Its PriorityClass ${named} does not exist.`;
    const runtime = runtimeClassName ? this.runtimes.get(runtimeClassName) : undefined;
    if (runtimeClassName && !runtime) return `Its RuntimeClass ${runtimeClassName} does not exist.`;
    for (const [key, value] of Object.entries(runtime?.scheduling?.nodeSelector ?? {}))
      if ((nodeSelector[key] ?? value) !== value)
        return `Its node selector for ${key} conflicts with that of its RuntimeClass ${runtimeClassName ?? ''}.`;

    const limitRanges = this.limitRanges.get(namespaceOf(template)) ?? [];
    const { metadata, spec = { containers: [] } } = withDefaults(template, {
      limitRanges,
      runtimeClasses: runtime ? [runtime] : [],
    });
    const priorityClassName = named || this.defaultPriority?.metadata?.name;
    const priority = this.priorities.get(priorityClassName) ?? spec.priority;
    return resourceRefusal(spec, limitRanges) ?? { metadata, spec: { ...spec, priorityClassName, priority } };
  }
}
