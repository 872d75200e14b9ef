import { startService } from '@ebbtide/service';
import { AppModule } from './app.module';
import { SecretsSettings } from './settings';

await startService({ name: 'secrets', module: AppModule, commands: 'leader', settings: SecretsSettings });
