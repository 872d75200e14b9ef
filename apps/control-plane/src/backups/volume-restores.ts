import { damaged, VOLUME_SECTIONS, type Entry } from '@ebbtide/backup';
import { VolumeCache } from '@ebbtide/clusters';
import { createVolume, Hosting } from '@ebbtide/hosting';
import {
  EbbtideError,
  formatBytes,
  isDeleting,
  Volumes,
  type Cluster,
  type RestoredVolume,
  type RestoreVolumeRequest,
  type Volume,
} from '@ebbtide/sdk';
import { BLOCK_BYTES, type Block } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { prefixOf, SharedEtcd } from '../etcd/shared-etcd';
import { readPvcs } from '../volumes/stored-pvcs';
import { VolumeServers } from '../volumes/volume-servers';
import { untilAborted } from './stalls';
import { StoredBackups } from './stored-backups';
import { ArchiveCursor, volumeIn, type BackedUpVolume } from './volume-entries';

/** Restores volumes' data: all volumes of a cluster that is being restored, or one volume from a stored backup. */
@Injectable()
export class VolumeRestores {
  constructor(
    private readonly hosting: Hosting,
    private readonly volumes: VolumeCache,
    private readonly servers: VolumeServers,
    private readonly stored: StoredBackups,
    private readonly etcd: SharedEtcd,
  ) {}

  /** Volumes keep their handles, which are scoped to the cluster, so no PersistentVolume needs rewriting. */
  async createAll(
    cluster: Cluster,
    backedUp: BackedUpVolume[],
    archive: ArchiveCursor,
    signal: AbortSignal,
  ): Promise<void> {
    for (const source of backedUp) {
      const volume = await createVolume(this.hosting.api, cluster, source);
      if (source.hasImage) await this.fill(volume, source.size, archive.blocksOf(source), { signal });
    }
    await archive.end();
  }

  /**
   * Verifies every chunk before it changes anything. Once it writes, it ignores `signal`, since the old data may be
   * gone.
   */
  async restoreFromStoredBackup(
    cluster: Cluster,
    request: RestoreVolumeRequest,
    onProgress: () => void,
    signal: AbortSignal,
  ): Promise<RestoredVolume> {
    const { stored, namespace, claim } = request;
    const volume = await this.targetOf(cluster, request);
    const source = await this.sourceOf(cluster, request, volume);
    const capacity = volume.status.capacity ?? 0;
    if (source.size > capacity)
      throw new EbbtideError(
        'conflict',
        `PersistentVolumeClaim ${namespace}/${claim} has ${formatBytes(capacity)}, and had ${formatBytes(source.size)} in that backup. Raise its size first.`,
      );
    const entries = (): AsyncIterable<Entry> =>
      this.stored.entries(cluster.spec.id, stored, (handle) => handle === source.handle);
    async function* blocks(): AsyncGenerator<Block> {
      await using archive = new ArchiveCursor(entries());
      for await (const entry of archive.head()) void entry;
      for await (const block of archive.blocksOf(source)) yield (onProgress(), block);
      await archive.end();
    }
    let count = 0;
    for await (const block of untilAborted(blocks(), signal)) count += block.data.length / BLOCK_BYTES;
    if (count === 0) throw damaged('it has no block of that volume');
    await this.forgetAttachments(volume, request);
    await this.fill(volume, capacity, blocks(), { count });
    return { namespace, claim, stored, bytes: count * BLOCK_BYTES };
  }

  private async fill(
    volume: Volume,
    size: number,
    blocks: AsyncIterable<Block>,
    { count, signal }: { count?: number; signal?: AbortSignal },
  ): Promise<void> {
    await using transfer = await this.servers.transfer(volume);
    const { image } = await (await transfer.server(signal)).client.replaceImage(size, blocks, count);
    // Until `created` is set, a backup would treat the volume as never used, and skip its data.
    const status = { created: true, usedBytes: image?.usedBytes, problem: null };
    await this.hosting.api.patch(Volumes, volume.metadata, { status }, 'status');
  }

  /** Clears the attachments, so that no node that mounted the old data can reconnect, not even the last one. */
  private async forgetAttachments({ metadata }: Volume, request: RestoreVolumeRequest): Promise<void> {
    const latest = await this.hosting.api.get(Volumes, metadata);
    if (!latest) throw noVolume(request);
    this.requireDetached(latest, request);
    const { resourceVersion } = latest.metadata;
    const spec = { attachment: null, lastAttachment: null };
    await this.hosting.api.patch(Volumes, metadata, { metadata: { resourceVersion }, spec });
  }

  private async targetOf({ spec }: Cluster, request: RestoreVolumeRequest): Promise<Volume> {
    const volumes = this.volumes.ofCluster(spec.id);
    const { pvcs } = await readPvcs(await this.etcd.data(spec), prefixOf(spec.id));
    const pvc = pvcs.find(({ namespace, name }) => namespace === request.namespace && name === request.claim);
    const handle = pvc?.deleting ? undefined : pvc?.handle;
    const volume = volumes.find((each) => each.spec.handle === handle && !isDeleting(each));
    if (!volume) throw noVolume(request);
    this.requireDetached(volume, request);
    return volume;
  }

  /** Finds the same volume in the backup, or else the newest volume that belonged to a PVC of this name. */
  private async sourceOf(
    { spec }: Cluster,
    { stored, namespace, claim }: RestoreVolumeRequest,
    target: Volume,
  ): Promise<BackedUpVolume> {
    const all: BackedUpVolume[] = [];
    for await (const entry of this.stored.entries(spec.id, stored, () => false))
      if (entry.section === VOLUME_SECTIONS.volume) all.push(volumeIn(entry));
    const source =
      all.find(({ handle }) => handle === target.spec.handle) ??
      all.findLast((each) => each.claim?.namespace === namespace && each.claim.name === claim);
    if (source?.hasImage) return source;
    throw new EbbtideError(
      'not-found',
      `Backup ${stored} has no data of PersistentVolumeClaim ${namespace}/${claim}.`,
    );
  }

  private requireDetached(volume: Volume, { namespace, claim }: RestoreVolumeRequest): void {
    const node = this.volumes.attachmentOf(volume)?.node;
    if (node)
      throw new EbbtideError(
        'conflict',
        `The volume of PersistentVolumeClaim ${namespace}/${claim} is attached to the node ${node}. Stop its pods first, by scaling their workload to 0 or with \`ebb cluster down\`.`,
      );
  }
}

function noVolume({ namespace, claim }: RestoreVolumeRequest): EbbtideError {
  return new EbbtideError(
    'not-found',
    `The cluster has no PersistentVolumeClaim ${namespace}/${claim} that is bound to a durable volume. If it was deleted, create it again first.`,
  );
}
