import { settingsOf } from '@ebbtide/service';

export class NodeMarketSettings extends settingsOf(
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
