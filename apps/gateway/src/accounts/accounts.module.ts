import { AuthorizationKeys } from '@ebbtide/authorization';
import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { Handles, MarketReader } from '@ebbtide/market';
import { Module } from '@nestjs/common';
import { MeteringModule } from '../metering/metering.module';
import { PublicCertificateModule } from '../public-certificate/public-certificate.module';
import { RateLimitsModule } from '../rate-limits/rate-limits.module';
import { GatewaySettings } from '../settings';
import { AccountAccess } from './access';
import { AccountAllowlist } from './account-allowlist';
import { AccountNamespaces } from './account-namespaces';
import { AccountResolver } from './account-resolver';
import { AccountTokens } from './account-tokens';
import { AccountController } from './account.controller';
import { AssociationCache } from './association-cache';
import { BiddersController } from './bidders.controller';
import { OperatorController } from './operator.controller';
import { PushesController } from './pushes.controller';
import { AccountReports } from './reports';
import { SignIns } from './sign-ins';
import { SignInsController } from './sign-ins.controller';
import { TokenGrants } from './token-grants';
import { Tokens } from './tokens';

/** Sign-ins, tokens and accounts' namespaces. A module whose controllers use `AccountGuard` imports this one. */
@Module({
  imports: [MeteringModule, PublicCertificateModule, RateLimitsModule],
  controllers: [
    AccountController,
    BiddersController,
    OperatorController,
    PushesController,
    SignInsController,
  ],
  providers: [
    AuthorizationKeys.provider,
    {
      provide: MarketReader,
      inject: [GatewaySettings, Clock],
      useFactory: ({ allowedRanges, plcUrl }: GatewaySettings, clock: Clock) =>
        new MarketReader(new GuardedHttp(allowedRanges), plcUrl, clock),
    },
    {
      provide: Handles,
      inject: [MarketReader, GatewaySettings],
      useFactory: (reader: MarketReader, settings: GatewaySettings) =>
        new Handles(reader, settings.handleResolver),
    },
    AccountAccess,
    AccountReports,
    AccountTokens,
    AccountAllowlist,
    AccountNamespaces,
    AccountResolver,
    AssociationCache,
    SignIns,
    TokenGrants,
    Tokens,
  ],
  exports: [
    AccountAccess,
    AccountReports,
    AccountTokens,
    AccountAllowlist,
    AccountNamespaces,
    AccountResolver,
    PublicCertificateModule,
    RateLimitsModule,
    Tokens,
  ],
})
export class AccountsModule {}
