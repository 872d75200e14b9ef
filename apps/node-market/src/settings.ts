import { settingsOf } from '@ebbtide/service';

export class NodeMarketSettings extends settingsOf(
  'shapes',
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
