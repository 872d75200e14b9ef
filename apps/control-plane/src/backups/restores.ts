import { withinReserve } from '@ebbtide/archive';
import { contentOf, pack, spool, unpack, type Bytes, type Entry } from '@ebbtide/backup';
import { OwnedClusters, VolumeCache } from '@ebbtide/clusters';
import { applyStatus, Hosting, AccountCache } from '@ebbtide/hosting';
import { generateClusterKeys, keysSecret } from '@ebbtide/keys';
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
  UNNAMED_NETWORK,
  UNNAMED_VERSION,
  type Cluster,
  type ClusterNetwork,
} from '@ebbtide/sdk';
import { overlapsIn } from '@ebbtide/settings';
import { Injectable } from '@nestjs/common';
import { prefixOf, SharedEtcd } from '../etcd/shared-etcd';
import { ControlPlaneSettings } from '../settings';
import { storageRoom } from '../storage/account-quota';
import { allowanceOf } from '../storage/restriction';
import { whyOverQuota } from '../volumes/admission';
import { dataOf, inspectCluster, MIN_OBJECT_BYTES, secretsOf, tooLarge } from './contents';
import { untilAborted } from './stalls';
import { RestoreReconciler } from './restore.reconciler';
import { ArchiveCursor } from './volume-entries';
import { VolumeRestores } from './volume-restores';

/** The factor by which JSON and base64 encoding can enlarge vault secrets in a backup. */
const SECRETS_OVERHEAD = 2;
/** Room for the backup's manifest and the descriptions of its volumes. */
const DESCRIPTIONS_BYTES = 2 ** 20;

/** Creates new clusters from uploaded backups. */
@Injectable()
export class Restores {
  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly clusters: OwnedClusters,
    private readonly etcd: SharedEtcd,
    private readonly reconciler: RestoreReconciler,
    private readonly accounts: AccountCache,
    private readonly volumes: VolumeCache,
    private readonly volumeRestores: VolumeRestores,
    private readonly bus: Bus,
  ) {}

  /**
   * Validates everything but the volumes' blocks before it creates the cluster. Blocks stream straight to the volume
   * servers. If one is invalid, the upload ends early or the client disconnects, the cluster is deleted unstarted.
   */
  async restore(account: string, name: string, upload: Bytes, signal: AbortSignal): Promise<Cluster> {
    await using archive = new ArchiveCursor(unpack('cluster', upload));
    const { api } = this.hosting;
    const { stateDir, storeLimit, diskReserve } = this.settings;
    // A backup of a cluster that was over its storage limit can be restored. The new cluster is over the limit too.
    const maxBytes = storeLimit + allowanceOf(storeLimit);
    if (await api.get(Clusters, { namespace: homeNamespace(account), name }))
      throw new EbbtideError('conflict', `You already have a cluster named ${name}. Choose another name.`);
    const head = pack('cluster', capped(archive.head(), maxBytes));
    await using file = await spool(stateDir, withinReserve(head, stateDir, diskReserve));
    const { settings, keys, bytes, volumes, ...manifest } = await inspectCluster(contentOf(file), maxBytes);
    // The backup's Services have addresses, and its NetworkPolicies may name ranges.
    const network = { ...(manifest.network ?? UNNAMED_NETWORK) };
    requireNoOverlap(network, this.settings.advertiseAddress);
    const { room, note } = storageRoom(this.accounts, account);
    if (bytes > room)
      throw new EbbtideError(
        'forbidden',
        `${note ?? 'The storage quota is too small.'} Only ${room} bytes of it are free, and the backup holds ${bytes}.`,
      );
    const volumeBytes = volumes.reduce((sum, { size }) => sum + size, 0);
    const overQuota =
      volumeBytes > 0 &&
      whyOverQuota(this.accounts.quotasOf(account).volumes, this.volumes.ofAccount(account), volumeBytes);
    if (overQuota) throw new EbbtideError('forbidden', `The backup's volumes do not fit. ${overQuota}`);

    signal.throwIfAborted();
    const cluster = await this.clusters.create(account, requestOf(name, settings), {
      restoring: true,
      network,
    });
    const { id } = cluster.spec;
    await this.reconciler.complete(cluster, async () => {
      // Record the size now, so that the cluster counts against the account's quota even if it never starts.
      await applyStatus(this.hosting, cluster, 'gateway-storage', { storage: { bytes, limit: storeLimit } });
      const own = { ...(await generateClusterKeys(id)), formerTokenVerifiers: keys.tokenVerifiers.join('') };
      await keysSecret(refOf(cluster)).write(api, own);
      const secretbox = { from: keys.secretboxKey, to: own.secretboxKey };
      const data = await this.etcd.data(cluster.spec);
      await data.write(untilAborted(dataOf(contentOf(file), prefixOf(id), secretbox), signal));
      for await (const secret of untilAborted(secretsOf(contentOf(file)), signal))
        await this.bus.send('ebb.v1.secrets.set', { cluster: refOf(cluster), secret });
      await this.volumeRestores.createAll(cluster, volumes, archive, signal);
      signal.throwIfAborted();
    });
    return this.clusters.get(account, name);
  }
}

function requireNoOverlap(network: ClusterNetwork, advertiseAddress: string): void {
  const [overlap] = overlapsIn(network, advertiseAddress, (use) => `its range for ${use}`);
  if (overlap) throw new EbbtideError('invalid', `The backup can't be restored here: ${overlap}`);
}

function requestOf(name: string, settings: object): CreateClusterRequest {
  try {
    return parsePayload(CreateClusterRequest, { version: UNNAMED_VERSION, ...settings, name });
  } catch (error) {
    throw new EbbtideError('invalid', `The backup's settings can't be used here: ${messageOf(error)}`);
  }
}

async function* capped(entries: AsyncIterable<Entry>, maxBytes: number): AsyncGenerator<Entry> {
  let left = maxBytes + SECRET_LIMITS.paths * SECRET_LIMITS.bytes * SECRETS_OVERHEAD + DESCRIPTIONS_BYTES;
  for await (const entry of entries) {
    left -= Math.max(MIN_OBJECT_BYTES, entry.section.length + entry.name.length + entry.value.length);
    if (left < 0) throw tooLarge(maxBytes);
    yield entry;
  }
}
