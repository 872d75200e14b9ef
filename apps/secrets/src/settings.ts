import { settingsOf } from '@ebbtide/service';

export class SecretsSettings extends settingsOf(
  'stateDir',
  'vaultUrl',
  'vaultCaCert',
  'vaultToken',
  'externalSecrets',
  'esoBundle',
  'esoNamespace',
  'esoDefault',
  'bubblewrap',
) {}
