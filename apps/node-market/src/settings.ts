import { settingsOf } from '@ebbtide/service';
import { ACCOUNT_SETTINGS } from '@ebbtide/settings';

export class NodeMarketSettings extends settingsOf(
  ...ACCOUNT_SETTINGS,

  'refreshEveryMs',
  'shapes',
  'nodeDisk',
  'scalePodsPerNode',
  'plcUrl',
  'allowedRanges',
  'marketUrl',
  'bidders',
  'vouchers',
  'relays',
  'streams',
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
