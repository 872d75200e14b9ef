import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { expect, it } from '@jest/globals';
import { CallbackServer } from './callback-server';

async function call(callbacks: CallbackServer) {
  const server = createServer((socket) => callbacks.accept('cluster-a', socket as TLSSocket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const response = await fetch(`http://127.0.0.1:${port}/path`, { headers: { connection: 'close' } });
  server.close();
  return [response.status, await response.json()];
}

it("gives the callback the connection's cluster, and sends its result as JSON", async () => {
  const callbacks = new CallbackServer(async (clusterId, { url }) => ({ clusterId, url }));
  expect(await call(callbacks)).toEqual([200, { clusterId: 'cluster-a', url: '/path' }]);
});

it('sends an error as a Kubernetes Status, by default with the code 500', async () => {
  const fail = () => Promise.reject(new Error('It broke.'));
  const status = { kind: 'Status', apiVersion: 'v1', status: 'Failure', message: 'It broke.' };
  expect(await call(new CallbackServer(fail))).toEqual([500, { ...status, code: 500 }]);
  expect(await call(new CallbackServer(fail, () => 404))).toEqual([
    404,
    { ...status, code: 404, reason: 'NotFound' },
  ]);
});
