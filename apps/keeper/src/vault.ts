import { KEY_SECRETS } from '@ebbtide/chart';
import type { KubeClient } from '@ebbtide/controller-kit';
import { StoredSecret } from '@ebbtide/hosting';
import type { Log } from '@ebbtide/service';
import { admitService, initialise, VaultClient, type VaultKeys } from '@ebbtide/vault';

type SealStatus = Record<'initialized' | 'sealed', boolean>;

/** Initialises and unseals the bundled vault. Its unseal key is in a Secret, so nobody has to unseal it after a restart. */
export class BundledVault {
  /** The reconcile that is in progress. */
  inProgress: Promise<void> | undefined;
  private readonly keys: StoredSecret<VaultKeys>;
  private readonly token: StoredSecret<{ token: string }>;
  private anonymous: VaultClient | undefined;
  /** Keys that the vault has returned, and that are not stored yet. */
  private unsaved: VaultKeys | undefined;
  private hasServiceToken = false;

  constructor(
    private readonly api: KubeClient,
    namespace: string,
    private readonly url: string,
    private readonly log: Log,
  ) {
    this.keys = new StoredSecret(namespace, KEY_SECRETS.vaultKeys, 'installation-keys');
    this.token = new StoredSecret(namespace, KEY_SECRETS.vaultToken, 'installation-keys');
  }

  reconcile(ca: string): Promise<void> {
    return (this.inProgress = this.initialiseAndUnseal(ca));
  }

  private async initialiseAndUnseal(ca: string): Promise<void> {
    const { api, url } = this;
    const anonymous = (this.anonymous ??= new VaultClient({ url, ca }));
    const { initialized, sealed } = await anonymous.call<SealStatus>('GET', 'sys/seal-status');
    if (!sealed && this.hasServiceToken) return;
    this.hasServiceToken = false;
    if (!initialized) {
      if (await this.keys.read(api))
        throw new Error(
          `The vault's data is gone. Restore its volume, or delete the Secret ${KEY_SECRETS.vaultKeys} to start with an empty vault.`,
        );
      this.unsaved = await initialise(anonymous);
      this.log.info({}, 'The vault was initialised');
    }
    if (this.unsaved) await this.keys.write(api, this.unsaved);
    this.unsaved = undefined;
    const keys = await this.keys.read(api);
    if (!keys)
      throw new Error(`The vault has data, and the Secret ${KEY_SECRETS.vaultKeys} is missing. Restore it.`);
    if (sealed) await anonymous.call('PUT', 'sys/unseal', { key: keys.unsealKey });

    const root = new VaultClient({ url, ca, token: keys.rootToken });
    const present = (await this.token.read(api))?.token;
    const token = await admitService(root, present).finally(() => root.close());
    if (token !== present) await this.token.write(api, { token });
    this.hasServiceToken = true;
  }
}
