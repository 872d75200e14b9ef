import { once } from 'node:events';
import { createServer as createHttp1Server } from 'node:http';
import { connect, createServer } from 'node:http2';
import { connect as connectTcp, type AddressInfo, type Server } from 'node:net';
import { afterAll, expect, it } from '@jest/globals';
import { forwardHttp1 } from './forward-http1';
import { forwardHttp2 } from './forward-http2';
import { RequestBody } from './request-body';

const host = '127.0.0.1';
const cleanups: (() => unknown)[] = [];
afterAll(() => cleanups.forEach((cleanup) => cleanup()));

async function listen(server: Server) {
  cleanups.push(() => server.close());
  await once(server.listen(0, host), 'listening');
  return (server.address() as AddressInfo).port;
}

function sessionTo(port: number) {
  const session = connect(`http://${host}:${port}`).on('error', () => undefined);
  cleanups.push(() => session.destroy());
  return session;
}

/** Starts an upload from an HTTP/2 client through a gateway that forwards it as given. */
async function upload(forward: (exchange: any, sent: any) => Promise<unknown>) {
  const gateway = createServer((request, response) => {
    const exchange: any = { request, response };
    forward(exchange, { authority: 'app', headers: {}, body: new RequestBody(exchange, 100) }).catch(
      () => undefined,
    );
  });
  const cancelled = new AbortController();
  const session = sessionTo(await listen(gateway));
  const call = session
    .request({ ':method': 'PUT' }, { signal: cancelled.signal })
    .on('error', () => undefined);
  call.write('part');
  return { finishes: () => call.end(), cancels: () => cancelled.abort(), dies: () => session.destroy() };
}

const ENDINGS = [
  ['finishes', true],
  ['cancels', false],
  ['dies', false],
] as const;

it.each(ENDINGS)(
  'tells an HTTP/2 pod truly whether an upload is complete if its client %s',
  async (how, isComplete) => {
    const pod = createServer();
    const session = sessionTo(await listen(pod));
    const arrived = once(pod, 'stream');
    const client = await upload((exchange, sent) => forwardHttp2(exchange, session, sent));
    const [stream] = await arrived;
    await once(
      stream.on('error', () => undefined),
      'data',
    );
    client[how]();
    const wasEnded = await new Promise((resolve) =>
      stream.on('end', () => resolve(!stream.closed)).on('close', () => resolve(false)),
    );
    expect(wasEnded).toBe(isComplete);
  },
);

it.each(ENDINGS)('tells an HTTP/1.1 pod the same if its client %s', async (how, isComplete) => {
  const pod = createHttp1Server();
  const stream = connectTcp(await listen(pod), host);
  cleanups.push(() => stream.destroy());
  const arrived = once(pod, 'request');
  const connection = { stream, release: () => undefined, wasUnread: async () => false };
  const client = await upload((exchange, sent) => forwardHttp1(exchange, connection, sent));
  const [request] = await arrived;
  await once(
    request.on('error', () => undefined),
    'data',
  );
  client[how]();
  await new Promise((resolve) => request.on('close', resolve));
  expect(request.complete).toBe(isComplete);
});

it('sends nothing for a client that has gone while the connection was made', async () => {
  let released = 0;
  const exchange: any = { isClosed: true };
  expect(await forwardHttp1(exchange, { release: () => released++ } as any, {} as any)).toBe(false);
  expect(await forwardHttp2(exchange, {} as any, {} as any)).toBe(false);
  expect(released).toBe(1);
});
