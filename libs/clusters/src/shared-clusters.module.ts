import { Hosting, HostingModule, WatchedAccounts } from '@ebbtide/hosting';
import { InstallationKeys } from '@ebbtide/keys';
import { ServiceSettings } from '@ebbtide/service';
import { Global, Module } from '@nestjs/common';
import { AccountChanges } from './account-changes';
import { ClusterReservations } from './cluster-reservations';
import { InternalClients } from './internal-clients';
import { OwnedClusters } from './owned-clusters';
import { ClusterSettings } from './settings';
import { Versions } from './versions';
import { WatchedVolumes } from './watched-volumes';

/** What most modules of the gateway and of the control-plane service use. */
@Global()
@Module({
  imports: [HostingModule],
  providers: [
    { provide: ClusterSettings, useExisting: ServiceSettings },
    {
      provide: WatchedAccounts,
      inject: [Hosting, ClusterSettings],
      useFactory: (hosting: Hosting, settings: ClusterSettings) => new WatchedAccounts(hosting, settings),
    },
    InstallationKeys.provider,
    AccountChanges,
    ClusterReservations,
    InternalClients,
    OwnedClusters,
    Versions,
    WatchedVolumes,
  ],
  exports: [
    AccountChanges,
    InstallationKeys,
    InternalClients,
    OwnedClusters,
    Versions,
    WatchedAccounts,
    WatchedVolumes,
  ],
})
export class SharedClustersModule {}
