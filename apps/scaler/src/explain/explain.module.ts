import { Module } from '@nestjs/common';
import { ScalingModule } from '../scaling/scaling.module';
import { ExplainController } from './explain.controller';

@Module({ imports: [ScalingModule], controllers: [ExplainController] })
export class ExplainModule {}
