import { pipeline } from 'node:stream';
import { createGunzip, createZstdDecompress } from 'node:zlib';

const FORMATS = {
  gzip: { magic: '1f8b', decompressor: createGunzip },
  zstd: { magic: '28b52ffd', decompressor: createZstdDecompress },
};

export type Compression = keyof typeof FORMATS;

/** How many of a file's first bytes `compressionOf` needs. */
export const MAGIC_BYTES = 4;

export function compressionOf(start: Buffer): Compression | undefined {
  const hex = start.toString('hex', 0, MAGIC_BYTES);
  return (Object.keys(FORMATS) as Compression[]).find((name) => hex.startsWith(FORMATS[name].magic));
}

export async function* decompress(
  content: AsyncIterable<Buffer>,
  format: Compression,
): AsyncGenerator<Buffer> {
  // A failure of either stream is thrown to whoever reads the result.
  yield* pipeline(content, FORMATS[format].decompressor({ chunkSize: 2 ** 18 }), () => undefined);
}
