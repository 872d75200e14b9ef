import { Module } from '@nestjs/common';
import { NodeLifeWebhook } from './node-life-webhook';

@Module({ providers: [NodeLifeWebhook], exports: [NodeLifeWebhook] })
export class PlacementModule {}
