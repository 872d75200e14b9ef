// In a stack's archive, each used volume is an entry of the section `volume`, with the Volume's name and its size in
// decimal. Its blocks follow it.
import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { blockEntry, blockIn, damaged, VOLUME_SECTIONS, type Entry } from '@ebbtide/backup';
import { Clock } from '@ebbtide/clock';
import { KubeClient, loadKubeconfig, Secrets } from '@ebbtide/controller-kit';
import { createFolderDurably } from '@ebbtide/files';
import { DURABLE, Volumes, type Volume } from '@ebbtide/sdk';
import { CATALOG } from '@ebbtide/settings';
import { say } from '@ebbtide/toolchain';
import {
  BLOCK_BYTES,
  clientContext,
  ClusterSnapshots,
  describeVolume,
  IMAGE_FILE,
  volumeFolder,
  writeBlock,
} from '@ebbtide/volumes';
import type { StackFolder } from './folder';

const VOLUME_NAME = /^[0-9a-f]{20}-pvc-[-0-9a-f]{36}$/;

/** Takes a point-in-time snapshot of each cluster's volumes through their servers, since nodes may be writing to them. */
export async function* volumeEntriesOf(folder: StackFolder, signal: AbortSignal): AsyncGenerator<Entry> {
  const api = new KubeClient(loadKubeconfig(folder.run('host.kubeconfig')));
  try {
    const byCluster = Map.groupBy((await api.list(Volumes)).items, ({ spec }) => spec.cluster.id);
    if (byCluster.size === 0) return;
    const keys = await api.get(Secrets, {
      namespace: CATALOG.namespace.fallback?.value,
      name: 'gateway-keys',
    });
    const field = (name: string): string => atob(keys?.data?.[name] ?? '');
    const context = await clientContext({ cert: field('egressCaCert'), key: field('egressCaKey') });
    const onMissing = (volume: Volume): void =>
      say(
        `The data of ${describeVolume(volume)} in cluster ${volume.spec.cluster.name} is missing, so the backup lacks it too`,
      );
    for (const [first] of byCluster.values()) {
      if (!first) continue;
      await using snapshots = new ClusterSnapshots(api, context, new Clock(), first.spec.cluster, onMissing);
      for (const { volume, image } of await snapshots.take()) {
        if (!image) continue;
        const { name } = volume.metadata;
        yield {
          section: VOLUME_SECTIONS.volume,
          name: Buffer.from(name),
          value: Buffer.from(String(image.size)),
        };
        for await (const { index, data } of image.blocks()) {
          signal.throwIfAborted();
          yield blockEntry(name, index, data);
        }
      }
    }
  } finally {
    api.close();
  }
}

/** Writes the volume images in a backup to the control-plane service's state directory. */
export class ImageWriter implements AsyncDisposable {
  private current: { name: string; size: number; file: fs.FileHandle } | undefined;

  constructor(private readonly stateDir: string) {}

  /** Resolves to false for an entry that is not of a volume. */
  async take(entry: Entry): Promise<boolean> {
    if (entry.section === VOLUME_SECTIONS.volume) return (await this.begin(entry), true);
    if (entry.section !== VOLUME_SECTIONS.block) return false;
    const { volume, ...block } = blockIn(entry);
    if (
      volume !== this.current?.name ||
      block.data.length !== BLOCK_BYTES ||
      block.index * BLOCK_BYTES >= this.current.size
    )
      throw damaged('it has a block of no volume');
    await writeBlock(this.current.file, block);
    return true;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await using file = this.current?.file;
    this.current = undefined;
    await file?.sync();
  }

  private async begin(entry: Entry): Promise<void> {
    await this[Symbol.asyncDispose]();
    const [name, size] = [entry.name.toString(), Number(entry.value.toString())];
    if (!VOLUME_NAME.test(name) || !(size > 0 && size <= DURABLE.maxBytes && size % BLOCK_BYTES === 0))
      throw damaged("a volume's description is not valid");
    const folder = volumeFolder(this.stateDir, name);
    await createFolderDurably(folder);
    this.current = { name, size, file: await fs.open(join(folder, IMAGE_FILE), 'w', 0o600) };
    await this.current.file.truncate(size);
  }
}
