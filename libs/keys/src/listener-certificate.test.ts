import { X509Certificate } from 'node:crypto';
import { afterEach, expect, it, jest } from '@jest/globals';
import { createAuthority } from '@ebbtide/pki';
import { ListenerCertificate } from './listener-certificate';

afterEach(() => void jest.useRealTimers());

it('gives a listener a new certificate while it runs', async () => {
  const certificate = new ListenerCertificate(await createAuthority('test'), '127.0.0.1');
  const first = await certificate.issue();
  jest.useFakeTimers();
  const next = new Promise<any>((setSecureContext) => certificate.keepFresh({ setSecureContext }));
  jest.advanceTimersByTime(86_400_000);
  const end = ({ cert }: { cert: string }) => new X509Certificate(cert).validToDate.getTime();
  expect(end(await next) - end(first)).toBeGreaterThanOrEqual(86_400_000);
});
