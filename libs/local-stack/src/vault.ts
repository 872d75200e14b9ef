import * as fs from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { pollUntil } from '@ebbtide/concurrency';
import { readState, writeState } from '@ebbtide/files';
import { admitService, initialise, VaultClient, VaultError, type VaultKeys } from '@ebbtide/vault';
import type { StackFolder } from './folder';
import { StackNetwork } from './network';
import { readRecord } from './record';

export const VAULT_KEYS = 'vault-keys.json';
/** If this file is in the data folder, the next `up` restores the vault from it. */
export const VAULT_SNAPSHOT = 'vault.snapshot';
const LIMIT_MS = 60_000;
interface Keys extends VaultKeys {
  serviceToken?: string;
}

/** Administers the stack's own vault. Its keys are stored next to its data, so that it can be unsealed unattended. */
export class StackVault {
  readonly url: string;
  private readonly ca: string;

  constructor(private readonly folder: StackFolder) {
    const { block, ca } = readRecord(folder);
    this.url = `https://${new StackNetwork(block).address('vault')}`;
    this.ca = ca.cert;
  }

  get keys(): Keys | undefined {
    return readState<Keys>(this.folder.data(VAULT_KEYS));
  }

  client(token = this.keys?.rootToken): VaultClient {
    return new VaultClient({ url: this.url, ca: this.ca, token });
  }

  /** Initialises, restores and unseals it as needed. Returns the secrets service's token. */
  async open(signal: AbortSignal): Promise<string> {
    const snapshot = this.folder.data(VAULT_SNAPSHOT);
    signal.throwIfAborted();
    if (fs.existsSync(snapshot)) await this.restore(snapshot, signal);
    else if (!(await this.client('').call<{ initialized: boolean }>('GET', 'sys/seal-status')).initialized) {
      if (this.keys)
        throw new Error(
          `The vault's data in ${this.folder.data('vault')} is gone. Restore it, or delete ${VAULT_KEYS} beside it to start with an empty vault.`,
        );
      this.save(await initialise(this.client('')));
    }
    const { keys } = this;
    if (!keys)
      throw new Error(
        `The vault has data, and ${this.folder.data(VAULT_KEYS)} is missing. Restore that file.`,
      );
    await this.unseal(keys, signal);
    const serviceToken = await admitService(this.client(), keys.serviceToken);
    this.save({ ...keys, serviceToken });
    return serviceToken;
  }

  /** Resolves once the vault is unsealed and active, and accepts the root token. */
  async unseal({ unsealKey, rootToken }: Keys, signal?: AbortSignal): Promise<void> {
    const client = this.client(rootToken);
    let last: unknown;
    const serves = (): Promise<boolean> =>
      client
        .call('PUT', 'sys/unseal', { key: unsealKey })
        // OpenBao answers reads while it is still a standby, and refuses writes. This fails until it is active.
        .then(() => client.call('GET', 'sys/health'))
        .then(() => client.call('GET', 'auth/token/lookup-self'))
        .then(Boolean, (error: unknown) => !(last = error));
    if (await pollUntil(serves, { timeoutMs: LIMIT_MS, intervalMs: 100, signal })) return client.close();
    throw new Error(
      `The vault could not be unsealed: ${last instanceof VaultError ? last.said : String(last)}`,
    );
  }

  async saveSnapshot(path: string, signal: AbortSignal): Promise<void> {
    const snapshot = await this.client().open('GET', 'sys/storage/raft/snapshot', undefined, signal);
    await pipeline(snapshot, fs.createWriteStream(path, { mode: 0o600 }));
  }

  /** A snapshot can be loaded only into an unsealed vault, which then seals itself with the snapshot's keys. */
  private async restore(snapshot: string, signal: AbortSignal): Promise<void> {
    const temporaryKeys = await initialise(this.client(''));
    await this.unseal(temporaryKeys, signal);
    await this.client(temporaryKeys.rootToken).call(
      'POST',
      'sys/storage/raft/snapshot-force',
      fs.createReadStream(snapshot),
      LIMIT_MS,
    );
    await this.unseal(this.keys ?? temporaryKeys, signal);
    fs.rmSync(snapshot);
  }

  private save(keys: Keys): void {
    writeState(this.folder.data(VAULT_KEYS), keys);
  }
}
