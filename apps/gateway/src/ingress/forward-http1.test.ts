import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo, Server, Socket } from 'node:net';
import { createAuthority, issue } from '@ebbtide/pki';
import { closingOf, TunnelClient, TunnelServer } from '@ebbtide/tunnel';
import { afterAll, expect, it } from '@jest/globals';
import { forwardHttp1 } from './forward-http1';
import { PodConnections } from './pod-connections';
import { RequestBody } from './request-body';

const host = '127.0.0.1';
const servers: Server[] = [];
async function listen(server: Server) {
  servers.push(server);
  await once(server.listen(0, host), 'listening');
  return (server.address() as AddressInfo).port;
}

const ca = await createAuthority('tunnels');
const tunnels = new TunnelServer(
  { ca: ca.cert, ...(await issue(ca, { hosts: [host], usage: 'server' })) },
  { admits: () => true, openApiServer: () => undefined },
);
const credential = await issue(ca, { commonName: 'node', usage: 'client' });
const agent = new TunnelClient(
  { host, port: await listen(tunnels.server), ca: ca.cert, ...credential },
  () => undefined,
);
await agent.opened;
afterAll(() => (agent.close(), servers.forEach((server) => server.close())));

/** A pod behind a real tunnel, and a gateway that answers 599 where it would try again, and 502 where it gives up. */
async function rig(
  handle: RequestListener,
  {
    maxBytes = 2 ** 20,
    isListed = true,
    beforeSending = (() => undefined) as (sockets: Socket[]) => unknown,
  } = {},
) {
  const sockets: Socket[] = [];
  const port = await listen(createServer(handle).on('connection', (socket) => sockets.push(socket)));
  const connections = new PodConnections({
    dial: (_, target) => tunnels.dial('node', target),
    closingOf,
  });
  const gateway = createServer(async (request, response) => {
    const exchange = { request, response };
    const body = new RequestBody(exchange, maxBytes);
    const sent = { authority: 'app', headers: {}, body, content: await body.read() };
    const connection = await connections.http1('id', { address: host, port }, false, () => isListed);
    // The request is held back on its way, as by a long round trip.
    connection.stream.cork();
    void Promise.resolve(beforeSending(sockets)).then(
      (isLost) => isLost === true || connection.stream.uncork(),
    );
    const status = await forwardHttp1(exchange, connection, sent).then(
      (isSent) => (isSent ? 0 : 599),
      () => 502,
    );
    if (status && !response.headersSent) response.writeHead(status).end();
  });
  const url = `http://${host}:${await listen(gateway)}/`;
  return { sockets, ask: (init: object = {}) => fetch(url, { ...init, headers: { connection: 'close' } }) };
}

it('uses one connection for requests in turn, and keeps their bodies apart', async () => {
  const { sockets, ask } = await rig((request, response) => request.pipe(response));
  for (const body of ['one', 'two', 'three'])
    expect(await (await ask({ method: 'POST', body })).text()).toBe(body);
  expect(sockets).toHaveLength(1);
});

it('may try again if the pod closed an idle connection before the request reached it', async () => {
  let [received, closes] = [0, false];
  const beforeSending = (sockets: Socket[]) => closes && (sockets[0]!.destroy(), true);
  const { ask } = await rig((_, response) => response.end(String(++received)), { beforeSending });
  expect(await (await ask()).text()).toBe('1');
  closes = true;
  expect((await ask({ method: 'POST', body: 'order' })).status).toBe(599);
  expect(received).toBe(1);
});

it.each([
  ['closes', (socket: Socket) => socket.end()],
  ['resets', (socket: Socket) => socket.resetAndDestroy()],
  ['sends half of its headers and closes', (socket: Socket) => socket.end('HTTP/1.1 200 OK\r\n')],
])('does not try again if the pod reads the request and %s', async (_, end) => {
  let received = 0;
  const { ask } = await rig((request, response) => (++received === 1 ? response.end() : end(request.socket)));
  await (await ask()).text();
  expect((await ask()).status).toBe(502);
});

it.each([
  ['resets the connection', (socket: Socket) => socket.resetAndDestroy(), 599],
  ['reads the request and closes', (socket: Socket) => socket.destroy(), 502],
])('tries again only for a reset, if a pod that is shutting down %s', async (_, end, status) => {
  const { ask } = await rig((request) => end(request.socket), { isListed: false });
  expect((await ask()).status).toBe(status);
});

it('refuses a streamed body over the limit, and does not let the pod take it for complete', async () => {
  const ended = Promise.withResolvers<boolean>();
  const started = Promise.withResolvers<unknown>();
  const pod: RequestListener = (request) =>
    request
      .once('data', started.resolve)
      .on('error', () => undefined)
      .on('close', () => ended.resolve(request.complete));
  const { ask } = await rig(pod, { maxBytes: 10 });
  async function* body() {
    yield Buffer.from('small');
    await started.promise;
    yield Buffer.from('and now too large');
  }
  expect((await ask({ method: 'POST', body: body(), duplex: 'half' })).status).toBe(413);
  expect(await ended.promise).toBe(false);
});
