import { Module } from '@nestjs/common';
import { HibernationController } from './hibernation.controller';
import { HibernationReconciler } from './hibernation.reconciler';

@Module({
  controllers: [HibernationController],
  providers: [HibernationReconciler],
  exports: [HibernationReconciler],
})
export class HibernationModule {}
