import type {
  AboutCluster,
  DeleteSecretCommand,
  GetSecretCommand,
  RollBackSecretCommand,
  SecretContent,
  SecretHistoryCommand,
  SecretVersion,
  SecretVersions,
  SetSecretCommand,
} from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { SecretStore } from './secret-store';

@Controller()
export class SecretsController {
  constructor(private readonly store: SecretStore) {}

  @Handles('ebb.v1.secrets.list')
  async list({ cluster }: AboutCluster): Promise<SecretVersions> {
    return { versions: await this.store.list(cluster) };
  }

  @Handles('ebb.v1.secrets.get')
  get({ cluster, secret }: GetSecretCommand): Promise<SecretContent> {
    return this.store.get(cluster, secret);
  }

  @Handles('ebb.v1.secrets.history')
  async history({ cluster, secret }: SecretHistoryCommand): Promise<SecretVersions> {
    return { versions: await this.store.history(cluster, secret.path) };
  }

  @Handles('ebb.v1.secrets.set')
  set({ cluster, secret }: SetSecretCommand): Promise<SecretVersion> {
    return this.store.set(cluster, secret);
  }

  @Handles('ebb.v1.secrets.delete')
  delete({ cluster, secret }: DeleteSecretCommand): Promise<SecretVersion> {
    return this.store.delete(cluster, secret);
  }

  @Handles('ebb.v1.secrets.rollback')
  rollBack({ cluster, secret }: RollBackSecretCommand): Promise<SecretVersion> {
    return this.store.rollBack(cluster, secret);
  }
}
