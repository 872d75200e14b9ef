import type { Shape } from '@ebbtide/sdk';
import type { Settings } from './catalog';

/**
 * Applies `EBBTIDE_NODE_DISK` and `EBBTIDE_SCALE_PODS_PER_NODE` to the shapes. A kubelet takes its pod limit from its
 * NodeClaim's shape.
 */
export function rentableShapes({
  shapes,
  nodeDisk,
  scalePodsPerNode,
}: Settings<'shapes' | 'nodeDisk' | 'scalePodsPerNode'>): Shape[] {
  return shapes.map((shape) => ({
    ...(nodeDisk !== undefined && { disk: nodeDisk }),
    ...shape,
    pods: Math.min(shape.pods, scalePodsPerNode ?? Infinity),
  }));
}
