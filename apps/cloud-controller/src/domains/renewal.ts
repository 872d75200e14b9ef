import type { Domain, DomainStatus } from '@ebbtide/sdk';

/** A sleeping cluster can't renew the tenant's own certificate, so one is obtained this long before that expires. */
const TAKE_OVER_MS = 3 * 86_400_000;
/** Let's Encrypt allows five failed validations of a host in an hour. A server that failed has no such limit. */
const FIRST_RETRY_MS = { refused: 150_000, unavailable: 5_000 };
const LONGEST_RETRY_MS = 6 * 3_600_000;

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

/** When to order a certificate for a Domain. Infinity if it needs none. HTTP-01 can't prove a wildcard host. */
export function orderAt({ spec, status }: Domain): number {
  if (status.phase !== 'Routed' || spec.host.startsWith('*')) return Infinity;
  const [own, issued] = [spec.certificate, status.certificate];
  const lifeOf = ({ notBefore, notAfter }: NonNullable<typeof own>): number =>
    Date.parse(notAfter) - Date.parse(notBefore);
  return Math.max(
    own ? Date.parse(own.notAfter) - Math.min(TAKE_OVER_MS, lifeOf(own) / 6) : 0,
    issued ? Date.parse(issued.notAfter) - lifeOf(issued) / 3 : 0,
    status.acmeFailure ? Date.parse(status.acmeFailure.retryAt) : 0,
  );
}

export function failureOf(
  { status }: Domain,
  error: AcmeError,
  now: number,
): NonNullable<DomainStatus['acmeFailure']> {
  const count = (status.acmeFailure?.count ?? 0) + 1;
  const backoffMs = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS[error.kind] * 2 ** (count - 1));
  const message = error.message.slice(0, 400).replace(/\.?$/, '.');
  return { count, message, retryAt: new Date(Math.max(now + backoffMs, error.retryAt)).toISOString() };
}
