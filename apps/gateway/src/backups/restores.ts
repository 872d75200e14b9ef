import { contentOf, spool, type Bytes } from '@ebbtide/backup';
import { applyStatus, Hosting, WatchedAccounts } from '@ebbtide/hosting';
import {
  Bus,
  Clusters,
  CreateClusterRequest,
  EbbtideError,
  homeNamespace,
  messageOf,
  parsePayload,
  refOf,
  SECRET_LIMITS,
  type Cluster,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { OwnedClusters } from '../clusters/owned-clusters';
import { generateClusterKeys, keysSecret } from '../control-plane/cluster-keys';
import { prefixOf, Store } from '../control-plane/store';
import { storageRoom } from '../quotas/storage';
import { GatewaySettings } from '../settings';
import { allowanceOf } from '../storage/restriction';
import { dataOf, inspectCluster, secretsOf, tooLarge } from './contents';
import { UnfinishedRestores } from './unfinished-restores';

/** How much longer than its data an archive can be, if the data does not compress. */
const OVERHEAD = 1.1;

/** Makes new clusters from uploaded backups. */
@Injectable()
export class Restores {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly clusters: OwnedClusters,
    private readonly store: Store,
    private readonly unfinished: UnfinishedRestores,
    private readonly accounts: WatchedAccounts,
    private readonly bus: Bus,
  ) {}

  /** Nothing changes before the whole upload has been checked. */
  async restore(account: string, name: string, upload: Bytes): Promise<Cluster> {
    const { api } = this.hosting;
    const { stateDir, storeLimit } = this.settings;
    // A cluster that had passed its limit can be restored, and is then over it again.
    const maxBytes = storeLimit + allowanceOf(storeLimit);
    if (await api.get(Clusters, { namespace: homeNamespace(account), name }))
      throw new EbbtideError('conflict', `name must be new: you have a cluster ${name} already.`);
    await using file = await spool(stateDir, capped(upload, maxBytes));
    const { settings, keys, bytes } = await inspectCluster(contentOf(file), maxBytes);
    const { room, note } = storageRoom(this.accounts, account);
    if (bytes > room)
      throw new EbbtideError('forbidden', `${note} It leaves ${room} bytes, and the backup holds ${bytes}.`);

    const cluster = await this.clusters.create(account, requestOf(name, settings), { restoring: true });
    const { id } = cluster.spec;
    await this.unfinished.complete(cluster, async () => {
      // It counts against the quota from now on, even if it never starts.
      await applyStatus(this.hosting, cluster, 'gateway-storage', { storage: { bytes, limit: storeLimit } });
      const own = { ...(await generateClusterKeys(id)), formerTokenVerifiers: keys.tokenVerifiers.join('') };
      await keysSecret(refOf(cluster)).write(api, own);
      const secretbox = { from: keys.secretboxKey, to: own.secretboxKey };
      await (await this.store.data(cluster.spec)).write(dataOf(contentOf(file), prefixOf(id), secretbox));
      for await (const secret of secretsOf(contentOf(file)))
        await this.bus.send('ebb.v1.secrets.set', { cluster: refOf(cluster), secret });
    });
    return this.clusters.get(account, name);
  }
}

function requestOf(name: string, settings: object): CreateClusterRequest {
  try {
    return parsePayload(CreateClusterRequest, { ...settings, name });
  } catch (error) {
    throw new EbbtideError('invalid', `The backup's settings can't be used here: ${messageOf(error)}`);
  }
}

async function* capped(upload: Bytes, maxBytes: number): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of upload) {
    bytes += chunk.length;
    if (bytes > (maxBytes + SECRET_LIMITS.paths * SECRET_LIMITS.bytes) * OVERHEAD) throw tooLarge(maxBytes);
    yield chunk;
  }
}
