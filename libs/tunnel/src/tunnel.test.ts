import { createHash, randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import * as http2 from 'node:http2';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import * as tls from 'node:tls';
import { pollUntil } from '@ebbtide/concurrency';
import { createAuthority, issue } from '@ebbtide/pki';
import { afterEach, describe, expect, it } from '@jest/globals';
import { closingOf, TunnelClient, TunnelServer } from './index';

const host = '127.0.0.1';
const authority = await createAuthority('tunnels');
const serving = await issue(authority, { hosts: [host], usage: 'server' });
const large = randomBytes(24 * 2 ** 20);
const cleanups: (() => unknown)[] = [];
afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

function owned<T extends Duplex>(stream: T): T {
  cleanups.push(() => stream.destroy());
  return stream.on('error', () => undefined);
}

async function listen(server: Server): Promise<number> {
  cleanups.push(() => server.close());
  await once(server.listen(0, host), 'listening');
  return (server.address() as AddressInfo).port;
}

const serve = (handle: (socket: Socket) => unknown) =>
  listen(createServer({ allowHalfOpen: true }, (socket) => handle(owned(socket))));
const open = (port: number) => owned(connect({ host, port, allowHalfOpen: true }));
const echo = (socket: Socket) => socket.pipe(socket);
const closed = (stream: Duplex) => new Promise((resolve) => stream.resume().once('close', resolve));
const digest = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

/** Unlike async iteration, it leaves the other direction open. */
async function readAll(stream: Duplex): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await once(
    stream.on('data', (chunk) => chunks.push(chunk)),
    'end',
  );
  return Buffer.concat(chunks);
}
const ask = async (stream: Duplex, text: string) => String(await readAll(stream.end(text)));

async function start({ name = 'node', signer = authority, trusts = authority, apiPort = 0 } = {}) {
  const gateway = new TunnelServer(
    { ca: authority.cert, ...serving },
    { admits: (identity) => identity === 'node', openApiServer: () => (apiPort ? open(apiPort) : undefined) },
  );
  const port = await listen(gateway.server);
  const credential = await issue(signer, { commonName: name, usage: 'client' });
  const reports = new EventEmitter();
  const client = new TunnelClient({ host, port, ca: trusts.cert, ...credential }, (message) =>
    reports.emit(message),
  );
  cleanups.push(() => client.close());
  return { gateway, client, reports, port, credential };
}

async function connected(apiPort?: number) {
  const ends = await start({ apiPort });
  await ends.client.opened;
  return { ...ends, dial: async (port: number) => owned(await ends.gateway.dial('node', { host, port })) };
}

describe.each<[string, (port: number) => Promise<() => Promise<Duplex>>]>([
  [
    'to a port of the node',
    async (port) => {
      const { dial } = await connected();
      return () => dial(port);
    },
  ],
  [
    'to the API server',
    async (port) => {
      const { client } = await connected(port);
      const entrance = await serve((socket) => client.toApiServer(socket));
      return async () => open(entrance);
    },
  ],
])('a stream %s', (_, route) => {
  it('carries an answer after the caller has finished sending', async () => {
    const next = await route(await serve(async (socket) => socket.end(`got ${await readAll(socket)}`)));
    expect(await ask(await next(), 'ping')).toBe('got ping');
  });

  it('carries more from the caller after the far side has finished sending', async () => {
    const heard = Promise.withResolvers<Buffer>();
    const next = await route(await serve((socket) => heard.resolve(readAll(socket.end('bye')))));
    const stream = await next();
    expect(String(await readAll(stream))).toBe('bye');
    stream.end('last words');
    expect(String(await heard.promise)).toBe('last words');
  });

  it('carries a large transfer whole, both ways at once', async () => {
    const next = await route(await serve(echo));
    expect(digest(await readAll((await next()).end(large)))).toBe(digest(large));
  });

  it('is not stalled by another whose reader is slow', async () => {
    let served = 0;
    const next = await route(await serve((socket) => (served++ === 0 ? socket.end(large) : echo(socket))));
    const slow = await next();
    await once(slow, 'readable');
    expect((await readAll((await next()).end(large))).length).toBe(large.length);
    expect(digest(await readAll(slow))).toBe(digest(large));
  });
});

describe('a tunnel', () => {
  it.each<[string, () => Promise<Parameters<typeof start>[0]>]>([
    [
      "the node's certificate is from an unknown CA",
      async () => ({ signer: await createAuthority('tunnels') }),
    ],
    [
      "the gateway's certificate is from an unknown CA",
      async () => ({ trusts: await createAuthority('tunnels') }),
    ],
    ['the node is not admitted', async () => ({ name: 'stranger' })],
  ])('is refused when %s', async (_, make) => {
    const options = await make();
    const { gateway, client } = await start(options);
    let attempts = 0;
    const triedAgain = new Promise((resolve) =>
      gateway.server.on('connection', () => ++attempts > 1 && resolve('refused')),
    );
    expect(await Promise.race([triedAgain, client.opened])).toBe('refused');
    await expect(gateway.dial(options?.name ?? 'node', { host, port: await serve(echo) })).rejects.toThrow(
      'has no tunnel',
    );
  });

  it('ends its streams when it is cut, and comes back', async () => {
    const { gateway, reports, dial } = await connected();
    const farEnd = Promise.withResolvers<unknown>();
    const stream = await dial(await serve((socket) => farEnd.resolve(closed(echo(socket)))));
    const after = Promise.all([closed(stream), farEnd.promise, once(reports, 'The tunnel is up.')]);
    gateway.cut('node');
    await after;
    expect(await ask(await dial(await serve(echo)), 'again')).toBe('again');
  });

  it('comes back when it is cut with many connections open', async () => {
    const { gateway, client, reports } = await connected(await serve(echo));
    const entrance = await serve((socket) => client.toApiServer(socket));
    const sockets = Array.from({ length: 12 }, () => open(entrance));
    await Promise.all(sockets.map((socket) => (socket.write('hello'), once(socket, 'data'))));
    const back = once(reports, 'The tunnel is up.');
    gateway.cut('node');
    await back;
    expect(await ask(open(entrance), 'again')).toBe('again');
  });

  it.each([0, 2, 8])(
    'is ended by the gateway when the node resets all its streams at once, with code %d',
    async (code) => {
      const { gateway, client, port, credential } = await connected(await serve(echo));
      client.close();
      const session = http2
        .connect(`https://${host}:${port}`, { ca: authority.cert, ...credential })
        .on('error', () => undefined);
      const paths = ['/v1/control', ...Array.from({ length: 12 }, () => '/v1/api-server')];
      const streams = paths.map((path) =>
        owned(session.request({ ':method': 'POST', ':path': path }).resume()),
      );
      await Promise.all(streams.map((stream) => once(stream, 'response')));
      for (const stream of streams) stream.close(code);
      await new Promise((resolve) => session.once('close', resolve));
      await expect(gateway.dial('node', { host, port: 1 })).rejects.toThrow(/no tunnel|tunnel closed/);
    },
  );

  it('outlasts thousands of connections that the far side resets', async () => {
    const { dial } = await connected();
    const kept = await dial(await serve(echo));
    const port = await serve((socket) => socket.once('data', () => socket.resetAndDestroy()));
    const reset = async () => {
      const stream = await dial(port);
      stream.write('hello');
      await closed(stream);
    };
    for (let round = 0; round < 16; round++) await Promise.all(Array.from({ length: 100 }, reset));
    expect(await ask(kept, 'still')).toBe('still');
  }, 60_000);

  it('outlasts thousands of connections that the far side refuses', async () => {
    const { dial } = await connected();
    const kept = await dial(await serve(echo));
    const gone = createServer();
    const port = await listen(gone);
    await once(gone.close(), 'close');
    const refused = () => expect(dial(port)).rejects.toThrow('ECONNREFUSED');
    for (let round = 0; round < 12; round++) await Promise.all(Array.from({ length: 100 }, refused));
    expect(await ask(kept, 'still')).toBe('still');
  }, 60_000);

  it('takes new streams after the gateway has stopped listening', async () => {
    const { gateway, dial } = await connected();
    const port = await serve(echo);
    gateway.stopListening();
    for (const text of ['one', 'two']) expect(await ask(await dial(port), text)).toBe(text);
  });

  it('is not replaced by the one for bulk traffic', async () => {
    const { gateway, dial, port, credential } = await connected();
    const bulk = new TunnelClient({ host, port, ca: authority.cert, ...credential }, () => undefined, {
      lane: 'bulk',
    });
    cleanups.push(() => bulk.close());
    const target = { host, port: await serve(echo) };
    const first = await dial(target.port);
    await bulk.opened;
    expect(await ask(owned(await gateway.dial('node', target, 'bulk')), 'bulk')).toBe('bulk');
    expect(await ask(first, 'main')).toBe('main');
  });

  it('reports a closed port, and stays up', async () => {
    const { dial } = await connected();
    const [live, server] = [await serve(echo), createServer()];
    const port = await listen(server);
    await once(server.close(), 'close');
    await expect(dial(port)).rejects.toThrow('could not connect: ECONNREFUSED');
    expect(await ask(await dial(live), 'ping')).toBe('ping');
  });

  it.each([65_536, -1, 1.5, NaN])('refuses to dial %d, which is no port', async (port) => {
    const { dial } = await connected();
    await expect(dial(port)).rejects.toThrow('is not a port');
  });

  it("closes a pod's connection when the gateway drops a stream that it had stopped reading", async () => {
    let pod: Socket | undefined;
    const port = await serve((socket) =>
      (pod = socket.on('error', () => undefined).resume()).write(Buffer.alloc(2 ** 25)),
    );
    const stream = (await (await connected()).dial(port)) as Duplex & { state: { localWindowSize: number } };
    const isFull = () => stream.state.localWindowSize === 0;
    expect(await pollUntil(isFull, { timeoutMs: 2_000 })).toBe(true);
    stream.destroy();
    expect(await pollUntil(() => pod!.destroyed, { timeoutMs: 2_000 })).toBe(true);
  });

  it('ends a connection for which there is no API server', async () => {
    const { client } = await connected();
    let inner: Socket | undefined;
    const socket = open(await serve((accepted) => client.toApiServer((inner = accepted))));
    expect(await readAll(socket)).toHaveLength(0);
    expect(await pollUntil(() => inner!.destroyed, { timeoutMs: 10_000 })).toBe(true);
  });
});

describe('a connection that offers no ALPN protocol', () => {
  async function call(commonName: string, signer = authority) {
    const reached: string[] = [];
    const gateway = new TunnelServer(
      { ca: authority.cert, ...serving },
      {
        admits: (identity) => identity === 'node',
        openApiServer: () => undefined,
        plain: (identity, socket) => (reached.push(identity), echo(owned(socket))),
      },
    );
    const credential = await issue(signer, { commonName, usage: 'client' });
    const socket = owned(
      tls.connect({ host, port: await listen(gateway.server), ca: authority.cert, ...credential }),
    );
    socket.write('ping');
    const answer = await new Promise((resolve) =>
      socket.once('data', resolve).once('close', () => resolve('')),
    );
    return { reached, answer: String(answer), tunnels: gateway.count };
  }

  it('is handed over for an admitted node, and is no tunnel', async () => {
    expect(await call('node')).toEqual({ reached: ['node'], answer: 'ping', tunnels: 0 });
  });

  it("is closed for any other, and for another authority's", async () => {
    const refused = { reached: [], answer: '', tunnels: 0 };
    expect([await call('ended'), await call('node', await createAuthority('other'))]).toEqual([
      refused,
      refused,
    ]);
  });
});

describe('a stream that carries HTTP', () => {
  it('sends a batch of writes unchanged although it ends with an empty one', async () => {
    const { dial } = await connected();
    const stream = await dial(await serve(echo));
    const line = 'POST / HTTP/1.1 and enough text to be overwritten in freed memory\r\n';
    stream.cork();
    for (const chunk of [line, Buffer.from('body'), '']) stream.write(chunk);
    stream.uncork();
    expect(await ask(stream, '.')).toBe(`${line}body.`);
  });

  it.each([
    ['closed after its answer', (socket: Socket) => socket.end('answer'), 'idle'],
    ['read the request and closed', (socket: Socket) => socket.destroy(), undefined],
    ['reset the connection', (socket: Socket) => socket.resetAndDestroy(), 'reset'],
  ])('says how a pod ended it that %s', async (_, react, closing) => {
    const { dial } = await connected();
    const stream = await dial(await serve((socket) => socket.once('data', () => react(socket))));
    stream.write('request');
    await readAll(stream);
    expect(await closingOf(stream)).toBe(closing);
  });
});
