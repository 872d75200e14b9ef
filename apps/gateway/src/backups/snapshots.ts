import type { Bytes } from '@ebbtide/backup';
import type { KeyValue } from '@ebbtide/etcd';
import { Hosting } from '@ebbtide/hosting';
import { Bus, EbbtideError, isDeleting, refOf, versionOf, type Cluster } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { keysFingerprint, keysSecret, tokenVerifiersOf } from '../control-plane/cluster-keys';
import { prefixOf, Store } from '../control-plane/store';
import { MAX_TOKEN_VERIFIERS, packCluster } from './contents';
import { isPortable } from './portable';
import { newSecretboxKey, resealed } from './resealing';
import { readSecrets } from './vault-secrets';

/** Reads a cluster straight from etcd and the vault, so that it need not run. */
@Injectable()
export class Snapshots {
  constructor(
    private readonly hosting: Hosting,
    private readonly store: Store,
    private readonly bus: Bus,
  ) {}

  /** The cluster's archive, not yet encrypted. */
  async of(cluster: Cluster): Promise<Bytes> {
    const { spec, status } = cluster;
    if (isDeleting(cluster)) throw refusal(cluster, 'is being deleted');
    if (spec.restoring) throw refusal(cluster, 'is being restored');
    const keys = await keysSecret(refOf(cluster)).read(this.hosting.api);
    if (!keys) throw refusal(cluster, 'has no keys: it has never started, or they are lost');
    // Its Secrets could never be read from such a backup.
    if (!(await this.store.belongsTo(spec, keysFingerprint(keys))))
      throw refusal(cluster, 'has other keys than its data was stored under');
    const secretboxKey = newSecretboxKey();
    const tokenVerifiers = tokenVerifiersOf(keys).slice(0, MAX_TOKEN_VERIFIERS);
    // Once the newer API server has started, it may have written what the older can't read.
    const version = status.upgrade?.step === 'Starting' ? status.upgrade.to : versionOf(cluster);
    const { sleepAfter, backups, externalSecrets, scaling } = spec;
    const settings = { version, sleepAfter, backups, externalSecrets, ...scaling };
    const manifest = { settings, keys: { secretboxKey, tokenVerifiers } };
    return packCluster(
      manifest,
      this.read(cluster, keys.secretboxKey, secretboxKey),
      readSecrets(this.bus, cluster),
    );
  }

  private async *read(cluster: Cluster, ownKey: string, archiveKey: string): AsyncGenerator<KeyValue> {
    const prefix = prefixOf(cluster.spec.id);
    let isEmpty = true;
    for await (const { key, value, leased } of (await this.store.data(cluster.spec)).read(prefix)) {
      const pair = { key: key.subarray(prefix.length + 1), value };
      if (leased || !isPortable(pair)) continue;
      isEmpty = false;
      yield { ...pair, value: resealed(value, ownKey, archiveKey) };
    }
    // An empty backup must never take the place of a good one.
    if (isEmpty) throw refusal(cluster, 'has no data');
  }
}

function refusal({ metadata }: Cluster, why: string): EbbtideError {
  return new EbbtideError('conflict', `Cluster ${metadata.name} can't be backed up, because it ${why}.`);
}
