import type { Readable, Writable } from 'node:stream';
import { countSpentBuffer } from '@ebbtide/sockets';

// A relay stream is a sequence of frames. A frame has a slot (a node's number in its cluster) and the body's length,
// two bytes each, and then WireGuard packets, each prefixed with two bytes of length. The slot is the destination in a
// frame from a node, and the source in a frame to one.

const HEADER_BYTES = 4;
const MAX_BODY_BYTES = 65_535;
/** Beyond this a receiver's frames are dropped, as a router would drop them. */
export const MAX_QUEUED_BYTES = 2 ** 20;

export function* framesOf(slot: number, packets: readonly Buffer[]): Generator<Buffer> {
  for (let next = 0; next < packets.length;) {
    let [end, length] = [next, 0];
    for (let packet; (packet = packets[end]) && length + 2 + packet.length <= MAX_BODY_BYTES; end++)
      length += 2 + packet.length;
    const frame = Buffer.allocUnsafe(HEADER_BYTES + length);
    let at = frame.writeUInt16BE(length, frame.writeUInt16BE(slot, 0));
    for (const packet of packets.slice(next, end))
      at += 2 + packet.copy(frame, frame.writeUInt16BE(packet.length, at));
    // No UDP packet is too long for a frame. If one were, it would be skipped.
    next = Math.max(end, next + 1);
    yield frame;
  }
}

export function* packetsOf(frame: Buffer): Generator<Buffer> {
  for (let at = HEADER_BYTES; at + 2 <= frame.length;) {
    const start = at + 2;
    at = start + frame.readUInt16BE(at);
    if (at <= frame.length) yield frame.subarray(start, at);
  }
}

export function readFrames(stream: Readable, onFrame: (slot: number, frame: Buffer) => void): void {
  // A partial frame is copied, since even a one-byte slice would keep its whole buffer in memory.
  let held: Buffer = Buffer.alloc(0);
  let heldBytes = 0;
  stream.on('data', (chunk: Buffer) => {
    countSpentBuffer(chunk);
    if (heldBytes + chunk.length < held.length) return void (heldBytes += chunk.copy(held, heldBytes));
    let rest = heldBytes === 0 ? chunk : Buffer.concat([held.subarray(0, heldBytes), chunk]);
    let length: number;
    while (rest.length >= (length = HEADER_BYTES + (rest.length < HEADER_BYTES ? 0 : rest.readUInt16BE(2)))) {
      onFrame(rest.readUInt16BE(0), rest.subarray(0, length));
      rest = rest.subarray(length);
    }
    held = Buffer.allocUnsafe(rest.length === 0 ? 0 : length);
    heldBytes = rest.copy(held);
  });
}

/** Writes the frame unless the stream is closed or congested. Returns whether it did. */
export function offer(stream: Writable | undefined, frame: Buffer): boolean {
  if (!stream?.writable || stream.writableLength > MAX_QUEUED_BYTES) return false;
  // A small frame would keep its whole source buffer in memory, which the queue's length does not count.
  const isSmallSlice = frame.length * 4 < frame.buffer.byteLength;
  stream.write(isSmallSlice && stream.writableLength > 0 ? Buffer.from(frame) : frame);
  return true;
}
