// A filter between the NBD client and qemu-nbd, which serves the image. It parses only the frames' headers. The layouts
// are those of the NBD protocol's specification, for the fixed newstyle handshake.
import { ByteReader, type Bytes } from '@ebbtide/backup';
import { DURABLE } from '@ebbtide/sdk';

/** By a frame's first four bytes: the size of its header, and how to read the payload's size from that header. */
type Layouts = Record<number, { bytes: number; payload(header: Buffer): number }>;

const MAGIC = {
  greeting: 0x4e42444d,
  option: 0x49484156,
  optionReply: 0x0003e889,
  request: 0x25609513,
  extendedRequest: 0x21e41c71,
  simpleReply: 0x67446698,
  structuredReply: 0x668e33ef,
  extendedReply: 0x6e8a278c,
};
const COMMAND = { write: 1, trim: 4, writeZeroes: 6 };
const FLAG = { noHole: 1 << 1, hasPayload: 1 << 5 };
const OPTION_REPLY_INFO = 3;
const INFO_EXPORT = { type: 0, bytes: 12 };
const ERROR_CHUNK = 1 << 15;
/** EPERM (which NBD also uses for EROFS), EIO, ENOMEM and ENOSPC mean that the disk failed, not the request. */
const DISK_ERRORS: Record<number, string> = {
  1: 'it has become read-only',
  5: 'an input/output error',
  12: 'no memory is left',
  28: 'no space is left',
};

const REQUESTS: Layouts = {
  [MAGIC.option]: { bytes: 16, payload: (header) => header.readUInt32BE(12) },
  [MAGIC.request]: { bytes: 28, payload: payloadOfRequest },
  [MAGIC.extendedRequest]: { bytes: 32, payload: payloadOfRequest },
};

const REPLIES: Layouts = {
  [MAGIC.greeting]: { bytes: 18, payload: () => 0 },
  [MAGIC.optionReply]: { bytes: 20, payload: (header) => header.readUInt32BE(16) },
  // QEMU uses structured replies for reads. A client that gets its reads in simple replies is disconnected.
  [MAGIC.simpleReply]: { bytes: 16, payload: () => 0 },
  [MAGIC.structuredReply]: { bytes: 20, payload: (header) => header.readUInt32BE(16) },
  [MAGIC.extendedReply]: { bytes: 32, payload: (header) => Number(header.readBigUInt64BE(24)) },
};

export interface Write {
  offset: number;
  length: number;
  /** False for a write of zeros, which frees space. */
  allocates: boolean;
}

export class DiskError extends Error {}

/**
 * Forwards a client's requests. Each write waits until `admit` has resolved.
 *
 * A trim is rewritten as a write of zeros: a loop device zeroes a range by punching a hole, which arrives as a trim,
 * and NBD guarantees neither zeros nor durability for that. No write of zeros may allocate space.
 */
export async function* passRequests(
  source: Bytes,
  size: number,
  admit: (write: Write) => Promise<void>,
): AsyncGenerator<Uint8Array> {
  const reader = new ByteReader(source);
  // The client's flags.
  yield await reader.take(4);
  for (let frame; (frame = await nextFrame(reader, REQUESTS));) {
    const { magic, header, payload } = frame;
    const command = magic === MAGIC.option ? undefined : header.readUInt16BE(6);
    const zeroes = command === COMMAND.trim || command === COMMAND.writeZeroes;
    if (zeroes) {
      header.writeUInt16BE(header.readUInt16BE(4) & ~FLAG.noHole, 4);
      header.writeUInt16BE(COMMAND.writeZeroes, 6);
    }
    if (zeroes || command === COMMAND.write) {
      const [offset, length] = [Number(header.readBigUInt64BE(16)), lengthOfRequest(header)];
      // qemu-nbd would refuse this write too, but with ENOSPC, which would be mistaken for a full disk.
      if (offset + length > size) throw new Error("A write lies past the volume's end.");
      await admit({ offset, length, allocates: !zeroes });
    }
    yield header;
    yield* reader.pieces(payload);
  }
}

/**
 * Forwards the server's replies, each after `admit` has resolved. It throws instead of forwarding a disk error, so the
 * client reconnects and retries, and the pod waits but sees no error.
 *
 * NBD can't change an export's size, so the client is told the largest size that a volume can have. The file system
 * knows its own size, and the server still refuses requests past the image's end.
 */
export async function* passReplies(source: Bytes, admit?: () => Promise<void>): AsyncGenerator<Uint8Array> {
  const reader = new ByteReader(source);
  for (let frame; (frame = await nextFrame(reader, REPLIES));) {
    const { magic, header, payload } = frame;
    await admit?.();
    const isInfo = magic === MAGIC.optionReply && header.readUInt32BE(12) === OPTION_REPLY_INFO;
    const isChunk = magic === MAGIC.structuredReply || magic === MAGIC.extendedReply;
    const isError = isChunk && (header.readUInt16BE(6) & ERROR_CHUNK) !== 0;
    if (magic === MAGIC.simpleReply) throwIfDiskError(header.readUInt32BE(4));
    if (!isInfo && !isError) {
      yield header;
      yield* reader.pieces(payload);
      continue;
    }
    const body = await reader.take(payload);
    if (isError) throwIfDiskError(body.readUInt32BE(0));
    else if (body.length === INFO_EXPORT.bytes && body.readUInt16BE(0) === INFO_EXPORT.type)
      body.writeBigUInt64BE(BigInt(DURABLE.maxBytes), 2);
    yield Buffer.concat([header, body]);
  }
}

/** Undefined at the stream's end. */
async function nextFrame(
  reader: ByteReader,
  layouts: Layouts,
): Promise<{ magic: number; header: Buffer; payload: number } | undefined> {
  const start = await reader.take(4);
  if (start.length < 4) return undefined;
  const magic = start.readUInt32BE();
  const layout = layouts[magic];
  if (!layout) throw new Error('This is not an NBD frame.');
  const header = Buffer.concat([start, await reader.take(layout.bytes - start.length)]);
  return header.length < layout.bytes ? undefined : { magic, header, payload: layout.payload(header) };
}

function lengthOfRequest(header: Buffer): number {
  return header.length === 28 ? header.readUInt32BE(24) : Number(header.readBigUInt64BE(24));
}

function payloadOfRequest(header: Buffer): number {
  const isMarked = header.length > 28 && (header.readUInt16BE(4) & FLAG.hasPayload) !== 0;
  return header.readUInt16BE(6) === COMMAND.write || isMarked ? lengthOfRequest(header) : 0;
}

function throwIfDiskError(code: number): void {
  if (DISK_ERRORS[code]) throw new DiskError(DISK_ERRORS[code]);
}
