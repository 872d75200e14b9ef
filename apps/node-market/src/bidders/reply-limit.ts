/** A NATS message holds 1 MiB. */
const MAX_BYTES = 900_000;

/** The longest prefix of the list that fits in one reply. */
export function truncateToFitReply<T>(reports: readonly T[]): T[] {
  let bytes = 0;
  return reports.filter((report) => (bytes += Buffer.byteLength(JSON.stringify(report)) + 1) <= MAX_BYTES);
}
