import type { DomainStatus, StoredCertificate } from '@ebbtide/sdk';

/** Let's Encrypt allows five failed validations of a host in an hour. A server that failed has no such limit. */
const FIRST_RETRY_MS = { refused: 150_000, unavailable: 5_000 };
const LONGEST_RETRY_MS = 6 * 3_600_000;

export type AcmeFailure = NonNullable<DomainStatus['acmeFailure']>;

/** A failed order. `retryAt` is the server's Retry-After. */
export class AcmeError extends Error {
  constructor(
    message: string,
    readonly kind: keyof typeof FIRST_RETRY_MS,
    readonly retryAt = 0,
  ) {
    super(message);
  }
}

/** A certificate is renewed when a third of its life is left. */
export function renewAt({ notBefore, notAfter }: StoredCertificate): number {
  return Date.parse(notAfter) - (Date.parse(notAfter) - Date.parse(notBefore)) / 3;
}

export function nextFailure(previous: AcmeFailure | undefined, error: AcmeError, now: number): AcmeFailure {
  const count = (previous?.count ?? 0) + 1;
  const backoffMs = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS[error.kind] * 2 ** (count - 1));
  const message = error.message.slice(0, 400).replace(/\.?$/, '.');
  return { count, message, retryAt: new Date(Math.max(now + backoffMs, error.retryAt)).toISOString() };
}
