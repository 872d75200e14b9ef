import { QUOTA_SETTINGS } from '@ebbtide/hosting';
import { settingsOf } from '@ebbtide/service';

export class NodeMarketSettings extends settingsOf(
  ...QUOTA_SETTINGS,

  'refreshEveryMs',
  'shapes',
  'scalePodsPerNode',
  'plcUrl',
  'allowedRanges',
  'marketUrl',
  'bidders',
  'vouchers',
  'relays',
  'bidWindowMs',
  'preferenceWindowMs',
  'publishInfra',
  'nodeLifetimeMs',
  'deniedBidders',
  'releaseTimeoutMs',
  'bootTimeoutMs',
  'joinGraceMs',
  'lossGraceMs',
) {}
