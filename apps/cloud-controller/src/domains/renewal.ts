import { renewAt } from '@ebbtide/acme';
import type { Domain } from '@ebbtide/sdk';

/** A sleeping cluster can't renew the tenant's own certificate, so one is obtained this long before that expires. */
const TAKE_OVER_MS = 3 * 86_400_000;

/** When to order a certificate for a Domain. Infinity if it needs none. HTTP-01 can't prove a wildcard host. */
export function orderAt({ spec, status }: Domain): number {
  if (status.phase !== 'Routed' || spec.host.startsWith('*')) return Infinity;
  const [own, issued] = [spec.certificate, status.certificate];
  const lifeOf = ({ notBefore, notAfter }: NonNullable<typeof own>): number =>
    Date.parse(notAfter) - Date.parse(notBefore);
  return Math.max(
    own ? Date.parse(own.notAfter) - Math.min(TAKE_OVER_MS, lifeOf(own) / 6) : 0,
    issued ? renewAt(issued) : 0,
    status.acmeFailure ? Date.parse(status.acmeFailure.retryAt) : 0,
  );
}
