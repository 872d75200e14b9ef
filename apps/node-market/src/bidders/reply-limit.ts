/** A NATS message holds 1 MiB. */
const MAX_BYTES = 900_000;

/** As many from the start of the list as one reply can carry. */
export function truncateToFitReply<T>(reports: readonly T[]): T[] {
  let bytes = 0;
  return reports.filter((report) => (bytes += Buffer.byteLength(JSON.stringify(report)) + 1) <= MAX_BYTES);
}
