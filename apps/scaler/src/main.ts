import { startService } from '@ebbtide/service';
import { AppModule } from './app.module';
import { ScalerSettings } from './settings';

await startService({ name: 'scaler', module: AppModule, commands: 'leader', settings: ScalerSettings });
