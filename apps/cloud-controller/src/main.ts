import { HostingModule } from '@ebbtide/hosting';
import { startService } from '@ebbtide/service';
import { Module } from '@nestjs/common';
import { LoadBalancerKeeper } from './load-balancers/load-balancer-keeper';
import { NetworkPolicyReconciler } from './network-policy/network-policy.reconciler';
import { NodeReconciler } from './node.reconciler';
import { CloudSettings } from './settings';
import { SigningRequestReconciler } from './signing-requests.reconciler';
import { Snapshots } from './snapshots';
import { SnapshotsController } from './snapshots.controller';
import { AttachmentReconciler } from './volumes/durable/attachment.reconciler';
import { ClusterVolumes } from './volumes/durable/cluster-volumes';
import { ProvisioningReconciler } from './volumes/durable/provisioning.reconciler';
import { VolumeKeeper } from './volumes/volume-keeper';
import { WebhookKeeper } from './webhooks/webhook-keeper';

@Module({
  imports: [HostingModule],
  controllers: [SnapshotsController],
  providers: [
    Snapshots,
    NodeReconciler,
    LoadBalancerKeeper,
    VolumeKeeper,
    ClusterVolumes,
    ProvisioningReconciler,
    AttachmentReconciler,
    WebhookKeeper,
    SigningRequestReconciler,
    NetworkPolicyReconciler,
  ],
})
class CloudControllerModule {}

await startService({
  name: 'cloud-controller',
  module: CloudControllerModule,
  commands: 'every-replica',
  settings: CloudSettings,
});
