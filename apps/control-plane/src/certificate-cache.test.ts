import { createAuthority, type Subject } from '@ebbtide/pki';
import { expect, it } from '@jest/globals';
import { CertificateCache } from './certificate-cache';

const HOUR_MS = 3_600_000;
const authority = await createAuthority('cluster');
const subject: Subject = { commonName: 'a', usage: 'client' };

it('shares no certificate between subjects, or between authorities of the same name', async () => {
  const cache = new CertificateCache(Date);
  const issued = [
    await cache.issue(authority, subject),
    await cache.issue(authority, { ...subject, commonName: 'b' }),
    await cache.issue(authority, { ...subject, organizations: ['system:masters'] }),
    await cache.issue(await createAuthority('cluster'), subject),
  ];
  expect(new Set(issued.map(({ key }) => key)).size).toBe(4);
});

it.each([
  [23, true],
  [25, false],
  [-2, false],
])('when the clock has moved by %d hours, reuses a certificate: %s', async (hours, isReused) => {
  let now = Date.now();
  const cache = new CertificateCache({ now: () => now });
  const first = await cache.issue(authority, subject);
  now += hours * HOUR_MS;
  expect((await cache.issue(authority, subject)).cert === first.cert).toBe(isReused);
});
