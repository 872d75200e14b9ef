import type { EventContent } from '@ebbtide/hosting';
import { httpsUrlOf, type Domain } from '@ebbtide/sdk';
import type { CloudSettings } from '../settings';

/** The state of a host, for its tenant. `target` is a generated host name, to which the host's DNS can point. */
export function eventOfDomain(
  domain: Domain | undefined,
  target: string,
  settings: Pick<CloudSettings, 'ingressPort' | 'acmeDirectory'>,
): EventContent | undefined {
  if (!domain || domain.status.phase === 'Pending') return undefined;
  const { host, certificate: own } = domain.spec;
  const { phase, message = '', certificate, acmeFailure } = domain.status;
  const warning = (reason: string, text: string): EventContent => ({
    type: 'Warning',
    reason,
    message: text,
  });
  if (phase === 'Taken') return warning('HostTaken', message);
  if (phase === 'Unverified')
    return warning('HostNotVerified', `${message}. Also point the host at ${target}, with a CNAME record.`);
  if (acmeFailure)
    return warning(
      'CertificateFailed',
      `No certificate was issued for ${host}: ${acmeFailure.message} The next attempt is at ${acmeFailure.retryAt}.`,
    );
  if (own ?? certificate)
    return { reason: 'HostRouted', message: `It is served at ${httpsUrlOf(host, settings)}.` };
  if (settings.acmeDirectory && !host.startsWith('*'))
    return {
      reason: 'CertificateRequested',
      message: `The host ${host} is routed, and its certificate is being requested.`,
    };
  const why = settings.acmeDirectory
    ? 'A wildcard host gets no certificate by ACME'
    : 'This installation obtains no certificates';
  return warning(
    'NoCertificate',
    `The host ${host} is served over HTTP only. ${why}, so name a Secret for it in spec.tls.`,
  );
}
