import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { expect, it } from '@jest/globals';
import { base64, EtcdConnection } from './connection';
import { EtcdHistory, growthOf } from './history';

const version = (number: number, value: string) => ({
  key: base64('key'),
  value: base64(value),
  version: `${number}`,
});

it('counts a rewrite as written, and only its difference as growth', () => {
  const [first, second] = [version(1, 'abcd'), version(2, 'abcde')];
  const events = [{ kv: first }, { kv: second, prev_kv: first }];
  expect(growthOf(events)).toEqual({ grown: 8, written: 15 });
  expect(growthOf([{ type: 'DELETE', kv: { key: second.key }, prev_kv: second }])).toEqual({
    grown: -8,
    written: 3,
  });
});

it('does not guess at a replaced value that was compacted away', () => {
  expect(() => growthOf([{ kv: version(2, 'a') }])).toThrow('no longer has');
});

it('fails a watch whose member has lost its leader', async () => {
  const ca = await createAuthority('test-ca');
  const server = createServer(
    await issue(ca, { hosts: ['127.0.0.1'], commonName: 'etcd', usage: 'server' }),
    ({ url, headers }, response) => {
      if (url !== '/v3/watch') return void response.end('{"token":"t"}');
      response.write('{"result":{"header":{"revision":"7"},"created":true}}\n');
      if (headers['grpc-metadata-hasleader'] === 'true')
        response.end('{"error":{"message":"etcdserver: no leader"}}\n');
    },
  );
  await listen(server, { host: '127.0.0.1', port: 0 });
  const connection = new EtcdConnection({
    endpoint: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ca: ca.cert,
    ...(await issue(ca, { organizations: ['test'], usage: 'client' })),
    password: 'hush',
  });
  const watch = new EtcdHistory(connection).follow(
    '/tenants/a',
    AbortSignal.timeout(10_000),
    () => undefined,
  );
  await expect(watch.next().finally(() => server.close())).rejects.toThrow('no leader');
});
