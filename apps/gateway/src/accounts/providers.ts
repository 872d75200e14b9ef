import { AuthorizationKeys } from '@ebbtide/authorization';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { Hosting, WatchedAccounts } from '@ebbtide/hosting';
import { Handles, MarketReader } from '@ebbtide/market';
import type { Provider } from '@nestjs/common';
import { Meter } from '../metering/meter';
import { ClusterPlaces } from '../quotas/cluster-places';
import { Rates } from '../quotas/rates';
import { GatewaySettings } from '../settings';
import { Access } from './access';
import { AccountChanges } from './account-changes';
import { AccountLifecycle } from './account-lifecycle';
import { AccountTokens } from './account-tokens';
import { Door } from './door';
import { Homes } from './homes';
import { People } from './people';
import { AccountReports } from './reports';
import { SignIns } from './sign-ins';

export const ACCOUNT_PROVIDERS: Provider[] = [
  AuthorizationKeys.provider,
  {
    provide: WatchedAccounts,
    inject: [Hosting, GatewaySettings],
    useFactory: (hosting: Hosting, settings: GatewaySettings) => new WatchedAccounts(hosting, settings),
  },
  {
    provide: MarketReader,
    inject: [GatewaySettings],
    useFactory: ({ allowedRanges, plcUrl }: GatewaySettings) =>
      new MarketReader(new GuardedHttp(allowedRanges), plcUrl),
  },
  {
    provide: Handles,
    inject: [MarketReader, GatewaySettings],
    useFactory: (reader: MarketReader, settings: GatewaySettings) =>
      new Handles(reader, settings.handleResolver),
  },
  Access,
  AccountChanges,
  AccountLifecycle,
  AccountReports,
  AccountTokens,
  ClusterPlaces,
  Door,
  Homes,
  Meter,
  People,
  Rates,
  SignIns,
];
