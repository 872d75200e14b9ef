import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { EtcdAdmin } from './admin';

// An etcd with `--auth-token=jwt`: a token holds the revision of the users, which is checked for keys alone.
let revision = 1;
/** How many of the next reads a change by someone else overtakes. */
let overtaken = 0;
const done: string[] = [];
const ca = await createAuthority('test-ca');
const server = createServer(
  await issue(ca, { hosts: ['127.0.0.1'], commonName: 'etcd', usage: 'server' }),
  ({ url = '', headers }, response) => {
    if (url === '/v3/auth/authenticate') return void response.end(`{"token":"${revision}"}`);
    if (url === '/v3/kv/range' && overtaken-- > 0) revision++;
    if (url.startsWith('/v3/auth/')) revision++;
    else if (Number(headers.authorization) < revision)
      return void response.writeHead(400).end('{"message":"etcdserver: revision of auth store is old"}');
    done.push(url);
    response.end('{}');
  },
);
await listen(server, { host: '127.0.0.1', port: 0 });
afterAll(() => void server.close());
const admin = new EtcdAdmin({
  endpoint: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
  ca: ca.cert,
  ...(await issue(ca, { organizations: ['test'], usage: 'client' })),
  password: 'hush',
});

it("erases each cluster's keys although removing its user outdates the token", async () => {
  for (const id of ['a', 'b']) {
    await admin.erase(`tenant-${id}`, `/tenants/${id}`);
    expect(done.splice(0)).toEqual(['/v3/auth/user/delete', '/v3/auth/role/delete', '/v3/kv/deleterange']);
  }
});

it("reads, as for a backup, while two clusters' users are being made", async () => {
  overtaken = 10;
  await admin.data.get('/tenants/a/key');
  expect(done.splice(0)).toEqual(['/v3/kv/range']);
});
