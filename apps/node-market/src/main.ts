import { startService } from '@ebbtide/service';
import { NodeMarketModule } from './node-market.module';
import { NodeMarketSettings } from './settings';

await startService({
  name: 'node-market',
  module: NodeMarketModule,
  commands: 'leader',
  settings: NodeMarketSettings,
});
