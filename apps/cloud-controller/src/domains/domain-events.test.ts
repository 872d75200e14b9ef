import type { Domain } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { eventOfDomain } from './domain-events';

const ACME = 'https://acme.test/dir';

it.each([
  [{}, { phase: 'Pending' }, ACME, undefined],
  [
    {},
    { phase: 'Unverified', message: 'Add "x"' },
    ACME,
    /^Warning HostNotVerified Add "x"\. Also point the host at web\.apps\.test/,
  ],
  [{}, { phase: 'Taken', acmeFailure: {} }, ACME, /^Warning HostTaken/],
  [
    {},
    { acmeFailure: { message: 'No.', retryAt: 'noon' } },
    ACME,
    /^Warning CertificateFailed .*No\. The next attempt is at noon/,
  ],
  [{}, {}, ACME, /^Normal CertificateRequested/],
  [{}, { certificate: {} }, ACME, /^Normal HostRouted It is served at https:\/\/shop\.test:8443\.$/],
  [{ certificate: {} }, {}, undefined, /^Normal HostRouted/],
  [{}, {}, undefined, /^Warning NoCertificate .*obtains no certificates/],
  [{ host: '*.shop.test' }, {}, ACME, /^Warning NoCertificate .*wildcard/],
])('describes a Domain with %j and %j', (spec, status, acmeDirectory, expected) => {
  const domain = { spec: { host: 'shop.test', ...spec }, status: { phase: 'Routed', ...status } } as Domain;
  const event = eventOfDomain(domain, 'web.apps.test', { ingressPort: 8443, acmeDirectory });
  expect(event && `${event.type ?? 'Normal'} ${event.reason} ${event.message}`).toEqual(
    expected && expect.stringMatching(expected),
  );
});
