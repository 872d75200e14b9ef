import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { KubeAccess } from '@ebbtide/controller-kit';
import { createAuthority, issue } from '@ebbtide/pki';

const HOST = '127.0.0.1';
const PROGRAM = `
  const { connect, createServer } = require('node:tls');
  const { parentPort, workerData: { credential, upstream } } = require('node:worker_threads');
  const server = createServer({ ...credential, noDelay: true }, (client) => {
    client.pipe(connect(upstream).setNoDelay()).pipe(client);
  });
  server.listen(0, '${HOST}', () => parentPort.postMessage(server.address().port));
`;

/** Ends TLS and copies the bytes to the API server without parsing them, which is the least that a proxy in Node does. */
export async function startBareRelay({
  server,
  ca,
  token,
}: KubeAccess): Promise<{ access: KubeAccess; stop: () => Promise<unknown> }> {
  const authority = await createAuthority('relay-ca');
  const credential = await issue(authority, { hosts: [HOST], commonName: 'relay', usage: 'server' });
  const { hostname, port } = new URL(server);
  const upstream = { host: hostname, port: Number(port), ca };
  const worker = new Worker(PROGRAM, { eval: true, workerData: { credential, upstream } });
  const [listening] = (await once(worker, 'message')) as [number];
  return {
    access: { server: `https://${HOST}:${listening}`, ca: authority.cert, token },
    stop: () => worker.terminate(),
  };
}
