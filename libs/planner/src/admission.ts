import { shapeLabels, type Shape } from '@ebbtide/sdk';
import type { PodSpec, Toleration } from 'kubernetes-types/core/v1';

type Taint = NonNullable<Shape['taints']>[number];

/** Whether a pod's node selector and tolerations let it onto a node of this shape, with these labels. */
export function admits(shape: Shape, labels: Record<string, string>, spec: PodSpec): boolean {
  const carried = { ...labels, ...shapeLabels(shape) };
  const selected = Object.entries(spec.nodeSelector ?? {}).every(([key, value]) => carried[key] === value);
  const barring = (shape.taints ?? []).filter(({ effect }) => effect !== 'PreferNoSchedule');
  return (
    selected && barring.every((taint) => spec.tolerations?.some((toleration) => tolerates(toleration, taint)))
  );
}

function tolerates({ key, operator, value, effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === 'Exists' || (value ?? '') === (taint.value ?? '');
}
