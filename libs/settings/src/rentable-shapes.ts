import type { Shape } from '@ebbtide/sdk';
import type { Settings } from './catalog';

/** Applies `EBBTIDE_SCALE_PODS_PER_NODE` to the shapes. A kubelet takes its pod limit from its NodeClaim's shape. */
export function rentableShapes({
  shapes,
  scalePodsPerNode,
}: Settings<'shapes' | 'scalePodsPerNode'>): Shape[] {
  return shapes.map((shape) => ({ ...shape, pods: Math.min(shape.pods, scalePodsPerNode ?? Infinity) }));
}
