import * as http from 'node:http';
import * as https from 'node:https';
import { connect, type AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { expect, it } from '@jest/globals';
import { FairRelay } from './fair-relay';
import { proxyRequest } from './proxy';
import type { Upstream } from './upstreams';

const LOOPBACK = { host: '127.0.0.1', port: 0 };
const portOf = (server: http.Server) => (server.address() as AddressInfo).port;

it.each(['keep-alive', 'close'])(
  'lets a client send all of a body that the API server stopped reading, with Connection: %s',
  async (connection) => {
    const ca = await createAuthority('ca');
    const credential = await issue(ca, { hosts: ['127.0.0.1'], commonName: 'api', usage: 'server' });
    const api = https.createServer(credential, (request, response) =>
      request.once(
        'data',
        () => (request.pause(), response.writeHead(413, { 'content-length': 9 }).end('too large')),
      ),
    );
    api.keepAliveTimeout = 0;
    await listen(api, LOOPBACK);
    const agent = new https.Agent({ ca: ca.cert, keepAlive: true });
    const upstream = {
      url: new URL(`https://127.0.0.1:${portOf(api)}`),
      agent,
      relay: new FairRelay(),
    } as Upstream;
    const front = http.createServer(
      (request, response) =>
        void proxyRequest(request, response, { upstream, path: '/', token: 't', onAnswer: () => undefined }),
    );
    await listen(front, LOOPBACK);

    const body = Buffer.alloc(40 * 2 ** 20);
    const client = connect(portOf(front), LOOPBACK.host);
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
      for (const server of [api, front]) server.close().closeAllConnections();
    }
  },
);
