import type { Readable, Writable } from 'node:stream';

// A relay stream is a row of frames: a slot and the length of the rest, two bytes each, and then WireGuard packets,
// each after two bytes of its length. From a node the slot says where they go, and to a node where they come from.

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
    // No UDP packet is too long for a frame, and one that were would be left out.
    next = Math.max(end, next + 1);
    yield frame;
  }
}

export function* packetsOf(frame: Buffer): Generator<Buffer> {
  for (let at = HEADER_BYTES; at + 2 <= frame.length;)
    yield frame.subarray(at + 2, (at += 2 + frame.readUInt16BE(at)));
}

export function readFrames(stream: Readable, onFrame: (slot: number, frame: Buffer) => void): void {
  let held: Buffer[] = [];
  let [heldBytes, neededBytes] = [0, HEADER_BYTES];
  stream.on('data', (chunk: Buffer) => {
    held.push(chunk);
    if ((heldBytes += chunk.length) < neededBytes) return;
    let rest = held.length === 1 ? chunk : Buffer.concat(held);
    while (
      rest.length >= (neededBytes = HEADER_BYTES + (rest.length < HEADER_BYTES ? 0 : rest.readUInt16BE(2)))
    ) {
      onFrame(rest.readUInt16BE(0), rest.subarray(0, neededBytes));
      rest = rest.subarray(neededBytes);
    }
    [held, heldBytes] = [rest.length > 0 ? [rest] : [], rest.length];
  });
}

/** Returns whether the frame was taken. */
export function offer(stream: Writable | undefined, frame: Buffer): boolean {
  if (!stream?.writable || stream.writableLength > MAX_QUEUED_BYTES) return false;
  // A small frame would keep the whole chunk that it came in, which the length of the queue does not count.
  const isSliver = frame.length * 4 < frame.buffer.byteLength;
  stream.write(isSliver && stream.writableLength > 0 ? Buffer.from(frame) : frame);
  return true;
}
