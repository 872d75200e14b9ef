import { startService } from '@ebbtide/service';
import { AppModule } from './app.module';
import { Listeners } from './listeners/listeners';
import { GatewaySettings } from './settings';

await startService({
  name: 'gateway',
  module: AppModule,
  settings: GatewaySettings,
  commands: 'every-replica',
  listen: (app) => app.get(Listeners).open(app.getHttpAdapter().getInstance().routing),
});
