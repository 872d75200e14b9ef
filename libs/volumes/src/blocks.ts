// An image is transferred as its non-empty blocks, each a 32-bit index and 1 MiB of data. An index of all ones ends it.
import type { FileHandle } from 'node:fs/promises';
import { ByteReader, type Bytes } from '@ebbtide/backup';

/** Every image is a whole number of blocks. */
export const BLOCK_BYTES = 2 ** 20;
const INDEX_BYTES = 4;
const END = 2 ** 32 - 1;
const PAGE = Buffer.alloc(4_096);

export interface Block {
  index: number;
  data: Buffer;
}

export async function* encodeBlocks(blocks: AsyncIterable<Block>): AsyncGenerator<Buffer> {
  const header = (index: number): Buffer => {
    const bytes = Buffer.alloc(INDEX_BYTES);
    bytes.writeUInt32BE(index);
    return bytes;
  };
  for await (const { index, data } of blocks) yield* [header(index), data];
  yield header(END);
}

/** Throws if the stream is truncated. */
export async function* decodeBlocks(source: Bytes): AsyncGenerator<Block> {
  const reader = new ByteReader(source);
  const take = async (count: number): Promise<Buffer> => {
    const bytes = await reader.take(count);
    if (bytes.length < count) throw new Error("The volume's data was cut off.");
    return bytes;
  };
  for (let index; (index = (await take(INDEX_BYTES)).readUInt32BE()) !== END;)
    yield { index, data: await take(BLOCK_BYTES) };
}

/** Writes a block into a range of the file that reads as zeros, and leaves a hole for each page of zeros. */
export async function writeBlock(file: FileHandle, { index, data }: Block): Promise<void> {
  const isZero = (at: number): boolean => PAGE.equals(data.subarray(at, at + PAGE.length));
  for (let start = 0; start < data.length;) {
    let end = start;
    while (end < data.length && !isZero(end)) end += PAGE.length;
    end = Math.min(end, data.length);
    while (start < end)
      start += (await file.write(data, start, end - start, index * BLOCK_BYTES + start)).bytesWritten;
    start += PAGE.length;
  }
}
