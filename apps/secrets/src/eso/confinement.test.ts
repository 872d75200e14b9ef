import { createServer, type AddressInfo } from 'node:net';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { probeEnforcement } from './confinement';

const servers = [1, 2].map(() => createServer((socket) => socket.destroy()));
for (const server of servers) await listen(server, { host: '127.0.0.1', port: 0 });
const [open, closed] = servers.map((server) => (server.address() as AddressInfo).port) as [number, number];
servers[1]!.close();
afterAll(() => void servers[0]!.close());

it.each([
  ['unconfined', 'both ports answer', { allowed: open, denied: open }],
  ['confined', 'only the allowed port answers', { allowed: open, denied: closed }],
  ['unknown', 'the pod is down', { allowed: closed, denied: closed }],
])('finds ESO %s if %s', async (state, _, ports) => {
  expect(await probeEnforcement('127.0.0.1', ports)).toBe(state);
});
