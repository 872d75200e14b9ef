import { Module } from '@nestjs/common';
import { Activity } from './activity';
import { ActivityController } from './activity.controller';

@Module({ controllers: [ActivityController], providers: [Activity], exports: [Activity] })
export class ActivityModule {}
