import { Module } from '@nestjs/common';
import { Activity } from './activity';
import { ActivityController } from './activity.controller';
import { Traffic } from './traffic';

@Module({ controllers: [ActivityController], providers: [Activity, Traffic], exports: [Activity, Traffic] })
export class ActivityModule {}
