import { Clock } from '@ebbtide/clock';
import { afterEach, expect, it, jest } from '@jest/globals';
import { Installer } from './installer';

afterEach(() => void jest.useRealTimers());

function tenant(refusedKind?: string) {
  jest.useFakeTimers({ doNotFake: ['performance', 'nextTick'] });
  const secrets: any[] = [];
  let tokens = 0;
  const api: any = {
    get: () => Promise.resolve(),
    list: () => Promise.resolve({ items: [], resourceVersion: '1' }),
    watch: () => ({ [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => undefined) }) }),
    call: () => Promise.resolve({ status: { token: `token-${++tokens}` } }),
    apply({ kind }: any, object: any) {
      if (kind === 'Secret') secrets.push(object.data);
      return kind === refusedKind
        ? Promise.reject(new Error('Denied.'))
        : Promise.resolve({ metadata: { uid: 'u' } });
    },
  };
  const installer = new Installer(
    api,
    () => Promise.resolve(`at ${Date.now()}`),
    { warn: () => undefined },
    new Clock(),
    () => undefined,
  );
  const install = () =>
    installer.install([], { clusterId: 'c', namespace: 'n', vault: { url: 'u', ca: 'ca', upSince: 1 } });
  return { installer, install, secrets };
}

it('applies the same certificate again when the store is refused', async () => {
  const { install, secrets } = tenant('ClusterSecretStore');
  await expect(install()).rejects.toThrow('Denied.');
  jest.advanceTimersByTime(3_000);
  await expect(install()).rejects.toThrow('Denied.');
  expect(secrets).toEqual([secrets[0], secrets[0]]);
});

it('calls the tenant again only after 30 minutes, for a new certificate and token under the old key', async () => {
  const { installer, install, secrets } = tenant();
  // The second install is needed because its informers have just synced.
  await install().then(install);
  const [first] = secrets.splice(0);

  jest.advanceTimersByTime(29 * 60_000);
  await install();
  expect([secrets, installer.token]).toEqual([[], 'token-1']);
  jest.advanceTimersByTime(60_000);
  await install();
  expect(secrets).toEqual([
    { 'tls.key': first['tls.key'], 'tls.crt': expect.not.stringContaining(first['tls.crt']) },
  ]);
  expect(installer.token).toBe('token-2');
});
