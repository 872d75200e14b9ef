import { Module } from '@nestjs/common';
import { VaultModule } from '../vault/vault.module';
import { SecretStore } from './secret-store';
import { SecretsController } from './secrets.controller';

@Module({
  imports: [VaultModule],
  controllers: [SecretsController],
  providers: [SecretStore],
  exports: [SecretStore],
})
export class StoreModule {}
