import { untilControlPlaneLeaseExists } from '@ebbtide/clusters';
import { startService } from '@ebbtide/service';
import { AppModule } from './app.module';
import { listenForGateway } from './listener';
import { ControlPlaneSettings } from './settings';

await startService({
  name: 'control-plane',
  module: AppModule,
  settings: ControlPlaneSettings,
  commands: 'every-replica',
  listen: listenForGateway,
  beforeLeading: untilControlPlaneLeaseExists,
});
