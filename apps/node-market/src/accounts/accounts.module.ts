import { AuthorizationKeys } from '@ebbtide/authorization';
import { Hosting, AccountCache } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { RentalsModule } from '../rentals/rentals.module';
import { NodeMarketSettings } from '../settings';
import { EndorsementReconciler } from './endorsement.reconciler';
import { Requesters } from './requesters';
import { SignInSecrets } from './sign-in-secrets';
import { SignInReconciler } from './sign-in.reconciler';

/** Signs in to the market as each cluster's owner. */
@Module({
  imports: [RentalsModule],
  providers: [
    AuthorizationKeys.provider,
    {
      provide: AccountCache,
      inject: [Hosting, NodeMarketSettings],
      useFactory: (hosting: Hosting, settings: NodeMarketSettings) => new AccountCache(hosting, settings),
    },
    SignInSecrets,
    Requesters,
    SignInReconciler,
    EndorsementReconciler,
  ],
  exports: [AccountCache, SignInSecrets, Requesters],
})
export class AccountsModule {}
