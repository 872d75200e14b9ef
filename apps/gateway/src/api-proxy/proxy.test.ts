import { randomBytes } from 'node:crypto';
import * as http from 'node:http';
import * as https from 'node:https';
import { connect, type AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { expect, it } from '@jest/globals';
import { FairRelay } from './fair-relay';
import { proxyRequest } from './proxy';
import type { Upstream } from './upstreams';

const LOOPBACK = { host: '127.0.0.1', port: 0 };
const portOf = (server: http.Server) => (server.address() as AddressInfo).port;

async function proxyTo(answer: http.RequestListener, { isSecure = false } = {}) {
  const ca = await createAuthority('ca');
  const credential = await issue(ca, { hosts: ['127.0.0.1'], commonName: 'api', usage: 'server' });
  const api = https.createServer(credential, answer);
  api.keepAliveTimeout = 0;
  await listen(api, LOOPBACK);
  const agent = new https.Agent({ ca: ca.cert, keepAlive: true });
  const upstream = {
    url: new URL(`https://127.0.0.1:${portOf(api)}`),
    agent,
    relay: new FairRelay(),
  } as Upstream;
  const forward: http.RequestListener = (request, response) =>
    void proxyRequest(request, response, {
      upstream,
      path: request.url!,
      token: 't',
      onAnswer: () => undefined,
    });
  const front = isSecure ? https.createServer(credential, forward) : http.createServer(forward);
  front.keepAliveTimeout = 0;
  await listen(front, LOOPBACK);
  const close = () => [api, front].forEach((server) => server.close().closeAllConnections());
  return { port: portOf(front), ca: ca.cert, close };
}

it.each(['keep-alive', 'close'])(
  'lets a client send all of a body that the API server stopped reading, with Connection: %s',
  async (connection) => {
    const { port, close } = await proxyTo((request, response) =>
      request.once(
        'data',
        () => (request.pause(), response.writeHead(413, { 'content-length': 9 }).end('too large')),
      ),
    );
    const body = Buffer.alloc(40 * 2 ** 20);
    const client = connect(port, LOOPBACK.host);
    try {
      client.write(
        `POST / HTTP/1.1\r\nHost: a\r\nConnection: ${connection}\r\nContent-Length: ${body.length}\r\n\r\n`,
      );
      // As Python's clients do, it reads nothing until it has sent everything.
      await new Promise((resolve, reject) =>
        client.on('error', reject).write(body, (error) => (error ? reject(error) : resolve(undefined))),
      );
      expect(await text(client.end())).toMatch(/^HTTP\/1.1 413 [^]*too large$/);
    } finally {
      close();
    }
  },
);

it('finishes every response on reused connections, whatever its size and however its client pauses', async () => {
  const bytes = randomBytes(6 * 2 ** 20);
  const { port, ca, close } = await proxyTo(
    ({ url }, response) => {
      const [, size, framing] = url!.split('/');
      const body = bytes.subarray(0, Number(size));
      if (framing === 'chunked') response.write(body);
      response.end(framing === 'chunked' ? undefined : body);
    },
    { isSecure: true },
  );
  const agent = new https.Agent({ ca, keepAlive: true });
  // Around the sizes of a TLS record, a stream's buffer and a turn of the relay, and over what the sockets hold.
  const sizes = [
    ...[14, 16, 17, 20].flatMap((power) => [-1, 0, 1].map((more) => 2 ** power + more)),
    bytes.length,
  ];
  const readAll = async (framing: string, pausesEvery: number) => {
    for (const size of sizes) {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) =>
        https.get({ ...LOOPBACK, port, agent, path: `/${size}/${framing}` }, resolve).on('error', reject),
      );
      const chunks: Buffer[] = [];
      for await (const chunk of response) if ((chunks.push(chunk) - 1) % pausesEvery === 0) await sleep(5);
      expect({ size, isWhole: Buffer.concat(chunks).equals(bytes.subarray(0, size)) }).toEqual({
        size,
        isWhole: true,
      });
    }
  };
  try {
    await Promise.all(
      ['chunked', 'sized'].flatMap((framing) => [1, 7, 1_000].map((every) => readAll(framing, every))),
    );
  } finally {
    close();
  }
});
