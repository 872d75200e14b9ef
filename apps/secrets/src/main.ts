import { Hosting, HostingModule } from '@ebbtide/hosting';
import { startService } from '@ebbtide/service';
import { Module } from '@nestjs/common';
import { ExternalSecrets } from './eso/external-secrets';
import { Operators } from './eso/operators';
import { PodOperators } from './eso/pod-operators';
import { ProcessOperators } from './eso/process-operators';
import { Reconciler } from './reconciler';
import { SecretsSettings } from './settings';
import { SecretStore } from './store/secret-store';
import { SecretsController } from './store/secrets.controller';
import { ClientAuthority } from './vault/client-authority';
import { Mounts } from './vault/mounts';
import { Vault } from './vault/vault';

const operators = {
  provide: Operators,
  inject: [SecretsSettings, Hosting],
  useFactory: (settings: SecretsSettings, hosting: Hosting): Operators =>
    settings.runtime === 'process' ? new ProcessOperators(settings) : new PodOperators(settings, hosting),
};

@Module({
  imports: [HostingModule],
  controllers: [SecretsController],
  providers: [Vault, ClientAuthority, Mounts, SecretStore, operators, ExternalSecrets, Reconciler],
})
class SecretsModule {}

await startService({ name: 'secrets', module: SecretsModule, commands: 'leader', settings: SecretsSettings });
