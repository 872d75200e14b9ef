import { HostingModule } from '@ebbtide/hosting';
import { ServiceSettings, startService } from '@ebbtide/service';
import { Module } from '@nestjs/common';
import { NodeKeeper } from './node-keeper';
import { Snapshots } from './snapshots';
import { SnapshotsController } from './snapshots.controller';

@Module({
  imports: [HostingModule],
  controllers: [SnapshotsController],
  providers: [Snapshots, NodeKeeper],
})
class CloudControllerModule {}

await startService({
  name: 'cloud-controller',
  module: CloudControllerModule,
  commands: 'every-replica',
  settings: ServiceSettings,
});
