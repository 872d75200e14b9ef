// In a backup, each volume is described by an entry of the section `volume`, named by the volume's handle. These follow
// all other sections. Last come the data blocks, volume by volume in the same order, sorted by index.
import { blockIn, damaged, unknownSection, VOLUME_SECTIONS, type Entry } from '@ebbtide/backup';
import { DURABLE, NAME_PATTERN, VOLUME_HANDLE_PATTERN, type VolumeSpec } from '@ebbtide/sdk';
import { BLOCK_BYTES, type Block, type VolumeSnapshot } from '@ebbtide/volumes';

export interface BackedUpVolume extends Pick<VolumeSpec, 'handle' | 'size' | 'claim'> {
  /** False for a volume that had never been used, and so has no blocks. */
  hasImage: boolean;
}

export function volumeEntry({ volume: { spec, status }, image }: VolumeSnapshot): Entry {
  const described = {
    size: Math.max(status.capacity ?? 0, image?.size ?? 0),
    claim: spec.claim,
    hasImage: !!image,
  };
  return {
    section: VOLUME_SECTIONS.volume,
    name: Buffer.from(spec.handle),
    value: Buffer.from(JSON.stringify(described)),
  };
}

/** Parses and validates a volume's description from an untrusted backup. */
export function volumeIn({ name, value }: Entry): BackedUpVolume {
  const handle = name.toString();
  const { size = 0, claim, hasImage } = parsed(value);
  const isSize =
    Number.isInteger(size) &&
    size % BLOCK_BYTES === 0 &&
    size >= DURABLE.minBytes &&
    size <= DURABLE.maxBytes;
  const isClaim =
    claim === undefined ||
    (typeof claim?.namespace === 'string' &&
      NAME_PATTERN.test(claim.namespace) &&
      typeof claim.name === 'string' &&
      claim.name.length <= 253);
  if (!VOLUME_HANDLE_PATTERN.test(handle) || !isSize || !isClaim || typeof hasImage !== 'boolean')
    throw damaged("a volume's description is not valid");
  return { handle, size, claim: claim && { namespace: claim.namespace, name: claim.name }, hasImage };
}

/** Reads a backup as a stream, in one pass: first the entries before the blocks, and then each volume's blocks. */
export class ArchiveCursor implements AsyncDisposable {
  private readonly entries: AsyncIterator<Entry>;
  private next: IteratorResult<Entry> | undefined;

  constructor(entries: AsyncIterable<Entry>) {
    this.entries = entries[Symbol.asyncIterator]();
  }

  async *head(): AsyncGenerator<Entry> {
    for (let entry; (entry = await this.takeIf(({ section }) => section !== VOLUME_SECTIONS.block));)
      yield entry;
  }

  async *blocksOf({ handle, size }: BackedUpVolume): AsyncGenerator<Block> {
    const isOwn = (entry: Entry): boolean =>
      entry.section === VOLUME_SECTIONS.block && blockIn(entry).volume === handle;
    for (let entry, last = -1; (entry = await this.takeIf(isOwn));) {
      const { index, data } = blockIn(entry);
      if (index <= last || index * BLOCK_BYTES >= size || data.length !== BLOCK_BYTES)
        throw damaged(
          `a block of volume ${handle} is out of order, of the wrong size, or past the volume's end`,
        );
      last = index;
      yield { index, data };
    }
  }

  /** Throws unless the backup is complete and has no further entries. */
  async end(): Promise<void> {
    const surplus = await this.takeIf(() => true);
    if (surplus)
      throw surplus.section === VOLUME_SECTIONS.block
        ? damaged('it has a block of no volume')
        : unknownSection();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.entries.return?.();
  }

  private async takeIf(fits: (entry: Entry) => boolean): Promise<Entry | undefined> {
    const next = (this.next ??= await this.entries.next());
    if (next.done || !fits(next.value)) return undefined;
    this.next = undefined;
    return next.value;
  }
}

function parsed(text: Buffer): Partial<BackedUpVolume> {
  try {
    return { ...(JSON.parse(text.toString()) as object) };
  } catch {
    return {};
  }
}
