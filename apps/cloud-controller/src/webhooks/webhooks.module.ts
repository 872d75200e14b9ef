import { Module } from '@nestjs/common';
import { WebhookReconciler } from './webhook.reconciler';

@Module({ providers: [WebhookReconciler] })
export class WebhooksModule {}
