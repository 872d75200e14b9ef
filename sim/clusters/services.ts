import 'reflect-metadata';
import { ClusterSettings, InternalClients, SharedClustersModule, VolumeCache } from '@ebbtide/clusters';
import { HostingModule } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { NodesModule } from '../../apps/cloud-controller/src/nodes/nodes.module';
import { CloudSettings } from '../../apps/cloud-controller/src/settings';
import { DurableVolumesModule } from '../../apps/cloud-controller/src/volumes/durable/durable-volumes.module';
import { VolumesModule } from '../../apps/cloud-controller/src/volumes/volumes.module';
import { StoredBackups } from '../../apps/control-plane/src/backups/stored-backups';
import { SharedEtcd } from '../../apps/control-plane/src/etcd/shared-etcd';
import { Bootstrap } from '../../apps/control-plane/src/lifecycle/bootstrap';
import { ControlPlaneReconciler } from '../../apps/control-plane/src/lifecycle/control-plane.reconciler';
import { ControlPlanes } from '../../apps/control-plane/src/lifecycle/control-planes';
import { Runtime } from '../../apps/control-plane/src/runtime/runtime';
import { ControlPlaneSettings } from '../../apps/control-plane/src/settings';
import { SleepModule } from '../../apps/control-plane/src/sleep/sleep.module';
import { StorageLimitReconciler } from '../../apps/control-plane/src/storage/storage-limit.reconciler';
import { Disks } from '../../apps/control-plane/src/volumes/disks';
import { VolumeMetrics } from '../../apps/control-plane/src/volumes/volume-metrics';
import { VolumeServers } from '../../apps/control-plane/src/volumes/volume-servers';
import { VolumeReconciler } from '../../apps/control-plane/src/volumes/volume.reconciler';
import { ActivityModule } from '../../apps/gateway/src/activity/activity.module';
import { Upstreams } from '../../apps/gateway/src/api-proxy/upstreams';
import { NodeRequests } from '../../apps/gateway/src/nodes/node-requests';
import { GatewaySettings } from '../../apps/gateway/src/settings';
import { NodeVolumeAccess } from '../../apps/gateway/src/volumes/node-access';
import { settingsWith } from '../installation';
import { Service, type Assembly } from '../services';
import { world } from '../world';
import { backups, bootstrap, etcd, runtime, storageLimits } from './control-planes';
import { disks, volumeServers } from './volume-servers';

// The parts of three more services that decide about sleep, wake, deletion and volumes.

/** Short enough for a standby to take over while its leader is paused or down. */
const LEASE_MS = 45_000;

@Module({
  imports: [SharedClustersModule, SleepModule],
  providers: [ControlPlanes, ControlPlaneReconciler, VolumeReconciler],
})
class ControlPlaneParts {}

@Module({ imports: [HostingModule, NodesModule, VolumesModule, DurableVolumesModule] })
class CloudControllerParts {}

@Module({ imports: [HostingModule, ActivityModule], providers: [Upstreams, VolumeCache, NodeVolumeAccess] })
class GatewayParts {}

export function startReplicas(shared: object): Service[] {
  const assemblies: Omit<Assembly, 'commands'>[] = [
    {
      name: 'control-plane',
      module: ControlPlaneParts,
      settings: ControlPlaneSettings,
      standIns: () => [
        [ClusterSettings, settingsWith(shared)],
        [Runtime, runtime],
        [SharedEtcd, etcd],
        [Bootstrap, bootstrap],
        [StoredBackups, backups],
        [StorageLimitReconciler, storageLimits],
        [Disks, disks],
        [VolumeMetrics, { observe() {} }],
        [VolumeServers, volumeServers],
      ],
    },
    { name: 'cloud-controller', module: CloudControllerParts, settings: CloudSettings },
    {
      name: 'gateway',
      module: GatewayParts,
      settings: GatewaySettings,
      standIns: () => [
        [InternalClients, {}],
        [NodeRequests, { routes: new Map() }],
      ],
    },
  ];
  return assemblies.flatMap((assembly) =>
    [1, 2].map((port) => {
      const own = { listen: { host: 'service', port }, replicaAddress: { host: 'service', port } };
      // No part of the gateway that runs here needs its Lease.
      const lease = assembly.name === 'gateway' ? {} : { leaseDurationMs: LEASE_MS };
      const settings = settingsWith({ ...shared, ...own, ...lease });
      return new Service({ ...assembly, commands: 'every-replica' }, settings, `${assembly.name}-${port}`);
    }),
  );
}

export function anyGateway(): Service {
  return world.random.pick(world.services.filter(({ name }) => name === 'gateway'));
}
