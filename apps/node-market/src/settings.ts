import { settingsOf } from '@ebbtide/service';

export class NodeMarketSettings extends settingsOf(
  'shapes',
  'plcUrl',
  'allowedRanges',
  'marketUrl',
  'bidders',
  'bidWindowMs',
  'deniedBidders',
  'releaseTimeoutMs',
  'bootTimeoutMs',
  'joinGraceMs',
  'lossGraceMs',
) {}
