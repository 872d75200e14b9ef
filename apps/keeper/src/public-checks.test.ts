import { createServer, type AddressInfo } from 'node:net';
import { bindUdp, serveStun } from '@ebbtide/mesh';
import { listen } from '@ebbtide/sockets';
import { expect, it } from '@jest/globals';
import { checkGateway, checkStun, checkTunnel } from './public-checks';

const LOOPBACK = { host: '127.0.0.1', port: 0 };

it('passes a STUN server, and names a UDP port that answers anything else', async () => {
  const [stun, echo] = [await serveStun(LOOPBACK), await bindUdp(LOOPBACK)];
  echo.on('message', (bytes, { port, address }) => echo.send(bytes, port, address));
  try {
    await checkStun({ ...LOOPBACK, port: stun.address().port });
    const { port } = echo.address();
    await expect(checkStun({ ...LOOPBACK, port }, 100)).rejects.toThrow(`UDP 127.0.0.1:${port}`);
  } finally {
    for (const socket of [stun, echo]) socket.close();
  }
});

it('names a public address that leads to no gateway, and a tunnel port that is closed', async () => {
  const server = createServer((socket) => socket.destroy());
  await listen(server, LOOPBACK);
  const address = { ...LOOPBACK, port: (server.address() as AddressInfo).port };
  try {
    await checkTunnel(address);
    await expect(checkGateway(address, 'a.example')).rejects.toThrow(
      `not answer at 127.0.0.1:${address.port}`,
    );
  } finally {
    await new Promise((resolve) => server.close(resolve));
  }
  await expect(checkTunnel(address)).rejects.toThrow('no node can join');
});
