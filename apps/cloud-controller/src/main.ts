import { startService } from '@ebbtide/service';
import { AppModule } from './app.module';
import { CloudSettings } from './settings';

await startService({
  name: 'cloud-controller',
  module: AppModule,
  commands: 'every-replica',
  settings: CloudSettings,
});
