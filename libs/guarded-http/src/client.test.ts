import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { afterEach, describe, expect, it } from '@jest/globals';
import { GuardedHttp } from './client';

const LOOPBACK = ['127.0.0.1/32'];
const http = new GuardedHttp(LOOPBACK);
const cleanups: (() => unknown)[] = [];
afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

async function serve(listener: RequestListener) {
  const server = createServer(listener).on('connection', () => served.connections++);
  cleanups.push(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const served = { port, url: `http://127.0.0.1:${port}`, connections: 0 };
  return served;
}

describe('GuardedHttp', () => {
  it('posts JSON with the token, and reads the answer', async () => {
    const { url } = await serve(async (request, response) =>
      response
        .writeHead(202)
        .end(JSON.stringify([request.method, request.headers.authorization, await json(request)])),
    );
    expect(await http.json(url, { token: 't', body: { a: 1 } })).toEqual({
      status: 202,
      body: ['POST', 'Bearer t', { a: 1 }],
    });
  });

  it('calls a name whose address is allowed, and gives no body for what is not JSON', async () => {
    const { port } = await serve((_, response) => response.end('<html>'));
    expect(await http.json(`http://localhost:${port}`)).toEqual({ status: 200, body: undefined });
  });

  it.each(['127.0.0.1', 'localhost', '2130706433', '[::ffff:127.0.0.1]'])(
    'does not connect to %s unless it is allowed',
    async (host) => {
      const served = await serve((_, response) => response.end());
      await expect(new GuardedHttp([]).json(`http://${host}:${served.port}`)).rejects.toThrow(
        'is not a public address',
      );
      expect(served.connections).toBe(0);
    },
  );

  it('speaks only http and https', async () => {
    const { port } = await serve((_, response) => response.end());
    await expect(http.json(`ftp://127.0.0.1:${port}`)).rejects.toThrow('only http and https');
  });

  it('follows no redirect', async () => {
    const target = await serve((_, response) => response.end());
    const { url } = await serve((_, response) => response.writeHead(302, { location: target.url }).end());
    expect([(await http.json(url)).status, target.connections]).toEqual([302, 0]);
  });

  it('gives up on an endless answer', async () => {
    const { url } = await serve((_, response) => {
      const more = () => response.write(Buffer.alloc(2 ** 18));
      response.on('drain', more);
      more();
    });
    await expect(http.json(url)).rejects.toThrow('the answer is over 2097152 bytes');
  });

  it.each<[string, RequestListener]>([
    ['never starts', () => undefined],
    [
      'trickles',
      (_, response) => {
        const timer = setInterval(() => response.write(' '), 10);
        response.on('close', () => clearInterval(timer));
      },
    ],
    [
      'has no length, and stalls',
      ({ socket }) => socket.write('HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n['),
    ],
  ])('gives up on an answer that %s', async (_, listener) => {
    const impatient = new GuardedHttp(LOOPBACK, { timeoutMs: 200, maxBytes: 1_000 });
    await expect(impatient.json((await serve(listener)).url)).rejects.toThrow(
      'no whole answer came in 200 ms',
    );
  });

  it('is not held by a switch of protocols', async () => {
    const { url } = await serve(({ socket }) =>
      socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: other\r\n\r\n'),
    );
    await expect(http.json(url)).rejects.toThrow(`Calling ${url} failed`);
  });
});

describe('fetch', () => {
  const redirecting = (location: string) =>
    serve((_, response) => response.writeHead(302, { location }).end());

  it("follows a GET's redirect without its headers, unless that is forbidden", async () => {
    const end = await serve((request, response) => response.end(`token: ${request.headers.authorization}`));
    const { url } = await redirecting(end.url);
    expect(await (await http.fetch(url, { headers: { authorization: 'secret' } })).text()).toBe(
      'token: undefined',
    );
    expect((await http.fetch(url, { redirect: 'manual' })).status).toBe(302);
    for (const init of [{ redirect: 'error' as const }, { method: 'POST', body: 'x' }])
      await expect(http.fetch(url, init)).rejects.toThrow('redirect is not followed');
    await expect(http.fetch((await redirecting('/')).url)).rejects.toThrow('redirect is not followed');
  });

  it('checks the address after a redirect', async () => {
    const inside = createServer().on('connection', () => connections++);
    let connections = 0;
    cleanups.push(() => inside.close());
    await once(inside.listen(0, '127.0.0.2'), 'listening');
    const { url } = await redirecting(`http://127.0.0.2:${(inside.address() as AddressInfo).port}/`);
    await expect(http.fetch(url)).rejects.toThrow('127.0.0.2 is not a public address');
    expect(connections).toBe(0);
  });
});
