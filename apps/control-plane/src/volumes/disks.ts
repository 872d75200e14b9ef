import { rm } from 'node:fs/promises';
import { KubeError, PersistentVolumeClaims, type KubeClient } from '@ebbtide/controller-kit';
import { createFolderDurably } from '@ebbtide/files';
import { LABELS, MEBIBYTE, toUnits, type Volume } from '@ebbtide/sdk';
import { volumeFolder } from '@ebbtide/volumes';

/** The storage that holds Volumes' disk images. Each method is idempotent. */
export abstract class Disks {
  /** Resolves to whether the Volume has a disk. A missing disk is created only if `mayCreate` is true. */
  abstract provide(volume: Volume, mayCreate: boolean): Promise<boolean>;

  /** Makes room for `spec.size`. Resolves to why that can't be done, if it can't. */
  abstract enlarge(volume: Volume): Promise<string | undefined>;

  abstract erase(volume: Volume): Promise<void>;
}

/** Keeps each Volume's image in a folder under the state directory. */
export class FolderDisks extends Disks {
  constructor(private readonly stateDir: string) {
    super();
  }

  /** Always creates the folder. An empty one blocks no recovery, and the volume server reports the missing image. */
  async provide({ metadata }: Volume): Promise<boolean> {
    await createFolderDurably(volumeFolder(this.stateDir, metadata.name));
    return true;
  }

  enlarge(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  erase({ metadata }: Volume): Promise<void> {
    return rm(volumeFolder(this.stateDir, metadata.name), { recursive: true, force: true });
  }
}

/** PVCs of the hosting cluster. They have no owner reference, so only the Volume's finalizer deletes one. */
export class PvcDisks extends Disks {
  constructor(
    private readonly api: KubeClient,
    private readonly storageClassName: string | undefined,
  ) {
    super();
  }

  async provide(volume: Volume, mayCreate: boolean): Promise<boolean> {
    const { namespace, name } = volume.metadata;
    if (await this.api.get(PersistentVolumeClaims, { namespace, name })) return true;
    if (!mayCreate) return false;
    const labels = { [LABELS.clusterId]: volume.spec.cluster.id, [LABELS.volume]: name };
    await this.api.create(PersistentVolumeClaims, {
      metadata: { namespace, name, labels },
      spec: {
        accessModes: ['ReadWriteOncePod'],
        storageClassName: this.storageClassName || undefined,
        resources: { requests: { storage: diskSizeFor(volume.status.capacity ?? volume.spec.size) } },
      },
    });
    return true;
  }

  async enlarge({ metadata, spec }: Volume): Promise<string | undefined> {
    const pvc = await this.api.get(PersistentVolumeClaims, metadata);
    const storage = diskSizeFor(spec.size);
    const sizes = [pvc?.status?.capacity, pvc?.spec?.resources?.requests];
    if (!pvc || sizes.some((size) => toUnits(size?.['storage'] ?? 0) >= toUnits(storage))) return undefined;
    try {
      return void (await this.api.patch(PersistentVolumeClaims, metadata, {
        spec: { resources: { requests: { storage } } },
      }));
    } catch (error) {
      if (!(error instanceof KubeError) || ![403, 422].includes(error.status)) throw error;
      return "The hosting cluster refuses to enlarge this volume's disk. Its StorageClass may not allow expansion.";
    }
  }

  erase({ metadata: { namespace, name } }: Volume): Promise<void> {
    return this.api.delete(PersistentVolumeClaims, { namespace, name });
  }
}

/** Adds room for the disk's own file system, the free-space reserve, and blocks that are copied during a backup. */
function diskSizeFor(bytes: number): string {
  return `${Math.ceil((bytes * 1.15) / MEBIBYTE) + 64}Mi`;
}
