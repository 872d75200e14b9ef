import { Module } from '@nestjs/common';
import { StoreModule } from '../store/store.module';
import { VaultModule } from '../vault/vault.module';
import { Confinement } from './confinement';
import { EsoProgramReconciler } from './eso-program.reconciler';
import { ExternalSecrets } from './external-secrets';

@Module({
  imports: [VaultModule, StoreModule],
  providers: [Confinement, EsoProgramReconciler, ExternalSecrets],
  exports: [Confinement, ExternalSecrets],
})
export class EsoModule {}
