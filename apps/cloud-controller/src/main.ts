import { HostingModule } from '@ebbtide/hosting';
import { ServiceSettings, startService } from '@ebbtide/service';
import { Module } from '@nestjs/common';
import { NodeInitializer } from './node-initializer';
import { Snapshots } from './snapshots';
import { SnapshotsController } from './snapshots.controller';

@Module({
  imports: [HostingModule],
  controllers: [SnapshotsController],
  providers: [Snapshots, NodeInitializer],
})
class CloudControllerModule {}

await startService({ name: 'cloud-controller', module: CloudControllerModule, settings: ServiceSettings });
