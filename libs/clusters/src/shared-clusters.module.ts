import { Hosting, HostingModule, AccountCache } from '@ebbtide/hosting';
import { InstallationKeys } from '@ebbtide/keys';
import { ServiceSettings } from '@ebbtide/service';
import { Global, Module } from '@nestjs/common';
import { AccountChanges } from './account-changes';
import { ClusterReservations } from './cluster-reservations';
import { InternalClients } from './internal-clients';
import { OwnedClusters } from './owned-clusters';
import { ClusterSettings } from './settings';
import { Versions } from './versions';
import { VolumeCache } from './volume-cache';

/** What most modules of the gateway and of the control-plane service use. */
@Global()
@Module({
  imports: [HostingModule],
  providers: [
    { provide: ClusterSettings, useExisting: ServiceSettings },
    {
      provide: AccountCache,
      inject: [Hosting, ClusterSettings],
      useFactory: (hosting: Hosting, settings: ClusterSettings) => new AccountCache(hosting, settings),
    },
    InstallationKeys.provider,
    AccountChanges,
    ClusterReservations,
    InternalClients,
    OwnedClusters,
    Versions,
    VolumeCache,
  ],
  exports: [
    AccountChanges,
    InstallationKeys,
    InternalClients,
    OwnedClusters,
    Versions,
    AccountCache,
    VolumeCache,
  ],
})
export class SharedClustersModule {}
