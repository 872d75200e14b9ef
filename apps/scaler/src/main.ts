import { HostingModule } from '@ebbtide/hosting';
import { startService } from '@ebbtide/service';
import { Module } from '@nestjs/common';
import { Scaler } from './scaler';
import { ScalerSettings } from './settings';

@Module({ imports: [HostingModule], providers: [Scaler] })
class ScalerModule {}

await startService({ name: 'scaler', module: ScalerModule, settings: ScalerSettings });
