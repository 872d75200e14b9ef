import { Module } from '@nestjs/common';
import { SigningRequestReconciler } from './signing-request.reconciler';

@Module({ providers: [SigningRequestReconciler] })
export class SigningRequestsModule {}
