import type { SecureContext } from 'node:tls';
import type { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import type { KubeClient } from '@ebbtide/controller-kit';
import {
  EbbtideError,
  isDeleting,
  LABELS,
  messageOf,
  Volumes,
  type ClusterRef,
  type Volume,
} from '@ebbtide/sdk';
import type { ImageSnapshot, VolumeServerClient } from './server-client';
import { describeVolume, DiskMissingError, Transfer } from './transfers';

/** The snapshots are taken again, at most this often, if another volume comes into use meanwhile. */
const ROUNDS = 5;

/** Reads a cluster's Volumes from the API server, without those that were refused or are being deleted. */
async function readVolumes(api: KubeClient, { namespace, id }: ClusterRef): Promise<Volume[]> {
  const { items } = await api.list(Volumes, { namespace, labelSelector: `${LABELS.clusterId}=${id}` });
  return items.filter((volume) => volume.status.capacity !== undefined && !isDeleting(volume));
}

export interface VolumeSnapshot {
  volume: Volume;
  /** Absent for a volume that has never been used. */
  image?: Pick<ImageSnapshot, 'size' | 'blocks'>;
}

/**
 * Snapshots of all of a cluster's volumes at one instant. Each server blocks its writes until all have taken their
 * snapshots, so no snapshot contains a write that followed one which another snapshot lacks.
 */
export class ClusterSnapshots implements AsyncDisposable {
  private readonly transfers = new Map<string, Transfer>();
  private readonly images = new Map<string, ImageSnapshot>();

  constructor(
    private readonly api: KubeClient,
    private readonly context: SecureContext,
    private readonly clock: Clock,
    private readonly cluster: ClusterRef,
    /** Called for a volume whose image is missing. Unless it throws, that volume's snapshot has no `image`. */
    private readonly onMissing: (volume: Volume) => void,
  ) {}

  /** `atInstant` runs while the writes are blocked. */
  async take(atInstant?: () => Promise<unknown>, signal?: AbortSignal): Promise<VolumeSnapshot[]> {
    let volumes = await readVolumes(this.api, this.cluster);
    for (let round = 1; round <= ROUNDS; round++) {
      const servers = await allOf(volumes.filter(isUsed).map((volume) => this.serverOf(volume, signal)));
      await allOf(servers.flatMap((server) => (server ? this.freeze(server.volume, server.client) : [])));
      await atInstant?.();
      volumes = await readVolumes(this.api, this.cluster);
      for (const image of this.images.values()) image.thaw();
      if (volumes.filter(isUsed).every(({ metadata }) => this.transfers.has(metadata.name)))
        return volumes.map((volume) => ({ volume, image: this.images.get(volume.metadata.name) }));
      this.closeImages();
    }
    throw new EbbtideError('conflict', 'New volumes kept coming into use while the backup began. Try again.');
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.closeImages();
    await allOf([...this.transfers.values()].map((transfer) => transfer[Symbol.asyncDispose]()));
  }

  private async serverOf(
    volume: Volume,
    signal: AbortSignal | undefined,
  ): Promise<{ volume: Volume; client: VolumeServerClient } | undefined> {
    const { name } = volume.metadata;
    const transfer =
      this.transfers.get(name) ?? new Transfer(this.api, this.context, this.clock, volume, 'backup');
    this.transfers.set(name, transfer);
    const server = await transfer.server(signal).catch((error: unknown) => {
      if (!(error instanceof DiskMissingError)) throw error;
    });
    return server?.report.image ? { volume, client: server.client } : void this.onMissing(volume);
  }

  private async freeze(volume: Volume, client: VolumeServerClient): Promise<void> {
    const failed = (error: unknown): EbbtideError =>
      new EbbtideError('unavailable', `Reading ${describeVolume(volume)} failed: ${messageOf(error)}`);
    const image = await client.snapshot().catch((error: unknown) => Promise.reject(failed(error)));
    this.images.set(volume.metadata.name, {
      ...image,
      blocks: async function* () {
        try {
          yield* image.blocks();
        } catch (error) {
          throw failed(error);
        }
      },
    });
  }

  private closeImages(): void {
    for (const image of this.images.values()) image.close();
    this.images.clear();
  }
}

function isUsed({ status }: Volume): boolean {
  return status.created === true;
}
