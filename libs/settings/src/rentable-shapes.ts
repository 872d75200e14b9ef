import type { Shape } from '@ebbtide/sdk';
import type { Settings } from './catalog';

/** The shapes as they are planned with and claimed. A kubelet takes its limit on pods from its claim's shape. */
export function rentableShapes({
  shapes,
  scalePodsPerNode,
}: Settings<'shapes' | 'scalePodsPerNode'>): Shape[] {
  return shapes.map((shape) => ({ ...shape, pods: Math.min(shape.pods, scalePodsPerNode ?? Infinity) }));
}
