import { settingsOf } from '@ebbtide/service';

export class ScalerSettings extends settingsOf(
  'shapes',
  'scaleHoldMs',
  'scaleMaxNodes',
  'scalePodsPerNode',
) {}
