import { Module } from '@nestjs/common';
import { HibernationModule } from '../hibernation/hibernation.module';
import { ScalingModule } from '../scaling/scaling.module';
import { ExplainController } from './explain.controller';

@Module({ imports: [HibernationModule, ScalingModule], controllers: [ExplainController] })
export class ExplainModule {}
