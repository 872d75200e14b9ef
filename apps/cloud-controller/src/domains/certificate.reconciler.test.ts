import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { createAuthority, issue } from '@ebbtide/pki';
import type { Domain } from '@ebbtide/sdk';
import { afterAll, beforeEach, expect, it } from '@jest/globals';
import { CertificateReconciler, MAX_ORDERS_PER_HOUR } from './certificate.reconciler';

const [NOW, HOUR_MS] = [Date.parse('2030-01-01T00:00:00Z'), 3_600_000];
const accountKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
  type: 'pkcs8',
  format: 'pem',
});
const authority = await createAuthority('test');
const credential = await issue(authority, { commonName: 'acme', hosts: ['127.0.0.1'], usage: 'server' });
const domains = new Map<string, Domain>();
let [now, calls] = [NOW, 0];

const limiting = createServer(credential, (_, response) => {
  calls++;
  response.writeHead(429, { 'retry-after': '7200', connection: 'close' }).end();
});
await once(limiting.listen(0, '127.0.0.1'), 'listening');
afterAll(() => void limiting.close());
beforeEach(() => {
  [now, calls] = [NOW, 0];
  domains.clear();
});

/** Returns the reconcile function of a process that has just started. */
function start() {
  let reconcile!: (key: string) => Promise<unknown>;
  const acmeDirectory = `https://127.0.0.1:${(limiting.address() as AddressInfo).port}/dir`;
  new CertificateReconciler(
    { acmeDirectory, acmeCa: authority.cert } as any,
    { controller: (spec: any) => ({ reconcile } = spec), api: { get: async () => undefined } } as any,
    {
      informer: domains,
      patchStatus: async (domain: Domain, status: object) => Object.assign(domain.status, status),
    } as any,
    { acmeAccountKey: async () => accountKey } as any,
    { warn: () => undefined } as any,
    { now: () => now } as any,
  );
  return reconcile;
}

function add(name: string, account = 'a') {
  const spec = { host: `${name}.test`, account, cluster: { id: account } };
  domains.set(name, { metadata: { name }, spec, status: { phase: 'Routed' } } as Domain);
  return name;
}

it('obeys a Retry-After also after a restart', async () => {
  await start()(add('shop'));
  expect(domains.get('shop')!.status.acmeFailure).toMatchObject({ retryAt: '2030-01-01T02:00:00.000Z' });
  const reconcile = start();
  now += 2 * HOUR_MS - 1;
  await reconcile('shop');
  expect(calls).toBe(1);
  now++;
  await reconcile('shop');
  expect(calls).toBe(2);
});

it("limits one account's orders in an hour, and not another's", async () => {
  const reconcile = start();
  for (let index = 0; index <= MAX_ORDERS_PER_HOUR; index++) await reconcile(add(`h${index}`));
  expect(calls).toBe(MAX_ORDERS_PER_HOUR);
  await reconcile(add('theirs', 'b'));
  expect(calls).toBe(MAX_ORDERS_PER_HOUR + 1);
  now += HOUR_MS;
  await reconcile(`h${MAX_ORDERS_PER_HOUR}`);
  expect(calls).toBe(MAX_ORDERS_PER_HOUR + 2);
});

it('forgets a failure once the tenant has provided a certificate', async () => {
  const reconcile = start();
  await reconcile(add('shop'));
  const { spec, status } = domains.get('shop')!;
  spec.certificate = { digest: '', notBefore: '2030-01-01T00:00:00Z', notAfter: '2031-01-01T00:00:00Z' };
  await reconcile('shop');
  expect([status.acmeFailure, calls]).toEqual([null, 1]);
});
