import { AuthorizationKeys } from '@ebbtide/authorization';
import { Hosting, WatchedAccounts } from '@ebbtide/hosting';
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
      provide: WatchedAccounts,
      inject: [Hosting, NodeMarketSettings],
      useFactory: (hosting: Hosting, settings: NodeMarketSettings) => new WatchedAccounts(hosting, settings),
    },
    SignInSecrets,
    Requesters,
    SignInReconciler,
    EndorsementReconciler,
  ],
  exports: [WatchedAccounts, SignInSecrets, Requesters],
})
export class AccountsModule {}
