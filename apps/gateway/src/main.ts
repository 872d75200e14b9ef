import { startService } from '@ebbtide/service';
import { GatewayModule } from './gateway.module';
import { Listeners } from './listeners';
import { GatewaySettings } from './settings';

await startService({
  name: 'gateway',
  module: GatewayModule,
  settings: GatewaySettings,
  commands: 'every-replica',
  listen: (app) => app.get(Listeners).open(app.getHttpAdapter().getInstance().routing),
});
