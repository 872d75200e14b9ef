import { Module } from '@nestjs/common';
import { EsoModule } from '../eso/eso.module';
import { VaultModule } from '../vault/vault.module';
import { SecretsReconciler } from './secrets.reconciler';

@Module({ imports: [VaultModule, EsoModule], providers: [SecretsReconciler] })
export class ClustersModule {}
