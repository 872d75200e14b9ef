import { startService } from '@ebbtide/service';
import { AppModule } from './app.module';
import { NodeMarketSettings } from './settings';

await startService({
  name: 'node-market',
  module: AppModule,
  commands: 'leader',
  settings: NodeMarketSettings,
});
