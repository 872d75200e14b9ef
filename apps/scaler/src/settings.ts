import type { ClusterState } from '@ebbtide/planner';
import type { Cluster } from '@ebbtide/sdk';
import { settingsOf } from '@ebbtide/service';

export class ScalerSettings extends settingsOf(
  'shapes',
  'nodeDisk',
  'scaleHoldMs',
  'scaleMaxNodes',
  'scalePodsPerNode',
) {}

export function limitsOf(
  settings: ScalerSettings,
  { spec: { scaling } }: Cluster,
): Pick<ClusterState, 'maxNodes' | 'maxPricePerHour'> {
  return { maxNodes: scaling?.maxNodes ?? settings.scaleMaxNodes, maxPricePerHour: scaling?.maxPricePerHour };
}
