import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, it } from '@jest/globals';
import { relayToApiServer } from './api-relay';

it('holds a connection and its first bytes until the tunnel is there, and survives one that is reset', async () => {
  const tunnel = Promise.withResolvers<{ toApiServer: (socket: Duplex) => void }>();
  const port = await relayToApiServer({ host: '127.0.0.1', port: 0 }, tunnel.promise);
  const dial = async (): Promise<Socket> => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    return socket;
  };
  (await dial()).resetAndDestroy();
  const held = (await dial()).end('early');
  await once(held, 'finish');
  tunnel.resolve({ toApiServer: (socket) => void socket.pipe(socket) });
  expect(await text(held)).toBe('early');
  expect(await text((await dial()).end('late'))).toBe('late');
});
