import { EbbtideError } from '@ebbtide/sdk';

/** A NATS message holds 1 MiB by default. */
const MAX_LIST_BYTES = 900_000;
/** Nest's envelope, with an id such as `Bus` gives. */
const ENVELOPE_BYTES = 128;

export function jsonBytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value ?? null));
}

/** The longest prefix of the list that fits in one reply. */
export function truncateToFitReply<T>(reports: readonly T[]): T[] {
  let bytes = 0;
  return reports.filter((report) => (bytes += jsonBytesOf(report) + 1) <= MAX_LIST_BYTES);
}

/** Throws if NATS would refuse the reply. Nest would answer that with an error that names no cause. */
export function checkReplySize(reply: unknown, maxPayloadBytes: number): void {
  const bytes = jsonBytesOf(reply) + ENVELOPE_BYTES;
  if (bytes > maxPayloadBytes)
    throw new EbbtideError(
      'internal',
      `The answer has ${bytes} bytes, and a NATS message may have at most ${maxPayloadBytes} (max_payload).`,
    );
}
