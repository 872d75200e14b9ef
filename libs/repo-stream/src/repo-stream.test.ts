import { once } from 'node:events';
import { createServer as createTcpServer, type AddressInfo, type Socket } from 'node:net';
import { afterEach, describe, expect, it } from '@jest/globals';
import { pollUntil } from '@ebbtide/concurrency';
import { encode } from '@ipld/dag-cbor';
import { WebSocketServer, type ServerOptions, type WebSocket } from 'ws';
import type { Hint } from './frames';
import { RepoStream, type StreamOptions } from './repo-stream';
import { isStreamUrl, subscriptionUrl } from './stream-url';

const did = 'did:plc:aaaaaaaaaaaaaaaaaaaaaaaa';
const collection = 'com.example.rfp';
const cleanUps: (() => unknown)[] = [];
afterEach(() => cleanUps.splice(0).forEach((cleanUp) => cleanUp()));

const until = async (holds: () => boolean) =>
  expect(await pollUntil(holds, { timeoutMs: 20_000 })).toBe(true);
const frame = (header: object, body: object) => Buffer.concat([encode(header), encode(body)]);
const commit = (seq: number, path = `${collection}/r${seq}`, action = 'create') =>
  frame({ op: 1, t: '#commit' }, { seq, repo: did, ops: [{ action, path }], blocks: new Uint8Array(64) });
const jetstream = (time_us: number, operation = 'create') =>
  JSON.stringify({ did, time_us, kind: 'commit', commit: { operation, collection, rkey: `r${time_us}` } });

async function serve(onConnection: (socket: WebSocket, count: number) => void, options: ServerOptions = {}) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, ...options });
  const requests: string[] = [];
  server.on('connection', (socket, { url }) => {
    socket.on('error', () => undefined);
    onConnection(socket, requests.push(url!));
  });
  await once(server, 'listening');
  cleanUps.push(() => (server.clients.forEach((client) => client.terminate()), server.close()));
  const cursors = () => requests.map((path) => new URL(path, 'ws://x').searchParams.get('cursor'));
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, cursors };
}

function follow(url: string, options: Partial<StreamOptions> = {}) {
  const seen = { hints: [] as Hint[], gaps: 0, failures: [] as string[] };
  const stream = new RepoStream({
    url,
    allowedRanges: ['127.0.0.1/32'],
    collections: [collection],
    onHint: (hint) => seen.hints.push(hint),
    onGap: () => seen.gaps++,
    onFailure: ({ message }) => seen.failures.push(message),
    ...options,
    limits: { firstRetryMs: 5, ...options.limits },
  });
  cleanUps.unshift(() => stream.close());
  return Object.assign(seen, { stream, keys: () => seen.hints.map(({ rkey }) => rkey) });
}

describe('RepoStream', () => {
  it("reports a firehose's writes in the wanted collections", async () => {
    const server = await serve((socket) => {
      socket.send(commit(1, 'app.bsky.feed.post/a'));
      socket.send(commit(2, `${collection}/gone`, 'delete'));
      socket.send(commit(3));
      socket.send(frame({ op: 1, t: '#identity' }, { seq: 4, did }));
    });
    const seen = follow(server.url);
    await until(() => seen.stream.cursor === 4);
    expect(seen).toMatchObject({ hints: [{ did, collection, rkey: 'r3', cursor: 3 }], gaps: 1 });
    expect(server.requests).toEqual(['/xrpc/com.atproto.sync.subscribeRepos']);
    expect(seen.stream.isConnected).toBe(true);
  });

  it('asks a Jetstream for the wanted collections, from the cursor', async () => {
    const server = await serve((socket) =>
      [jetstream(8, 'delete'), jetstream(9)].forEach((e) => socket.send(e)),
    );
    const seen = follow(`${server.url}/subscribe`, { cursor: 7 });
    await until(() => seen.hints.length > 0);
    expect(seen.hints).toEqual([{ did, collection, rkey: 'r9', cursor: 9 }]);
    expect(server.requests).toEqual([`/subscribe?wantedCollections=${collection}&cursor=7`]);
  });

  it('resumes from its cursor, and reports a gap at each connection', async () => {
    const server = await serve((socket, count) => {
      socket.send(commit(count * 10));
      if (count < 3) socket.close();
    });
    const seen = follow(server.url);
    await until(() => seen.hints.length === 3);
    expect(server.cursors()).toEqual([null, '10', '20']);
    expect(seen.gaps).toBe(3);
  });

  it('goes on after events that repeat, skip or go back', async () => {
    const order = [1, 1, Number.MAX_SAFE_INTEGER, 2];
    const seen = follow((await serve((socket) => order.forEach((seq) => socket.send(commit(seq))))).url);
    await until(() => seen.hints.length === 4);
    expect(seen.stream.cursor).toBe(2);
  });

  it('skips garbage without reconnecting', async () => {
    const garbage = [
      '',
      '{',
      'null',
      JSON.stringify({ did, time_us: -1 }),
      Buffer.alloc(0),
      Buffer.from('ff00ff', 'hex'),
      Buffer.alloc(100_000, 0x81),
      commit(1).subarray(0, 40),
      commit(2, `${collection}/../x`),
      commit(3, `${collection}/..`),
      commit(4, collection),
      frame({ op: 1 }, { seq: 5, repo: 'nobody', ops: [{ action: 'create', path: `${collection}/a` }] }),
      frame(
        { op: 1 },
        { seq: 6, repo: did, ops: Array(201).fill({ action: 'create', path: `${collection}/a` }) },
      ),
      frame(
        { op: 1 },
        { seq: 7, repo: did, ops: [{ action: 'create', path: `${collection}/a` }], x: Array(30_000).fill(0) },
      ),
      frame({ op: 1, t: '#info' }, { name: 'OutdatedCursor' }),
    ];
    const seen = follow(
      (await serve((socket) => [...garbage, commit(9)].forEach((e) => socket.send(e)))).url,
    );
    await until(() => seen.stream.cursor === 9);
    expect([seen.keys(), seen.gaps]).toEqual([['r9'], 1]);
  });

  it.each([
    ['a frame that is too large', Buffer.alloc(2_000), 'Max payload size exceeded'],
    ['an error', frame({ op: -1 }, { error: 'FutureCursor' }), 'it sent the error FutureCursor'],
  ])('starts again at the present after %s', async (_, sent, reason) => {
    const server = await serve((socket, count) => socket.send(count === 1 ? sent : commit(1)));
    const seen = follow(server.url, { cursor: 99, limits: { maxFrameBytes: 1_000 } });
    await until(() => seen.hints.length === 1);
    expect(server.cursors()).toEqual(['99', null]);
    expect(seen.failures).toEqual([expect.stringContaining(reason)]);
  });

  it('replaces a connection that answers no ping', async () => {
    const seen = follow((await serve(() => undefined, { autoPong: false })).url, { limits: { stallMs: 50 } });
    await until(() => seen.gaps >= 2);
    expect(seen.failures[0]).toContain('it did not answer');
  });

  it('replaces a connection that answers pings and carries nothing', async () => {
    const seen = follow((await serve(() => undefined)).url, { limits: { stallMs: 50, silenceMs: 120 } });
    await until(() => seen.failures.some((failure) => failure.includes('it carried no event')));
  });

  it('gives up a handshake that never ends', async () => {
    const sockets: Socket[] = [];
    const server = createTcpServer((socket) => sockets.push(socket.on('error', () => undefined)));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanUps.push(() => (sockets.forEach((socket) => socket.destroy()), server.close()));
    const seen = follow(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`, {
      limits: { stallMs: 50 },
    });
    await until(() => sockets.length >= 2);
    expect([seen.gaps, seen.failures[0]]).toEqual([0, expect.stringContaining('it did not answer')]);
  });

  it('makes a flooding server wait, and loses nothing', async () => {
    const count = 5_000;
    const padded = (seq: number) =>
      frame(
        { op: 1 },
        {
          seq,
          repo: did,
          ops: [{ action: 'create', path: `${collection}/a` }],
          blocks: new Uint8Array(8_000),
        },
      );
    let flooder: WebSocket | undefined;
    const server = await serve((socket) => {
      flooder = socket;
      for (let seq = 1; seq <= count; seq++) socket.send(padded(seq));
    });
    let [received, unsentAtTenth] = [0, 0];
    const onHint = () => void (++received === count / 10 && (unsentAtTenth = flooder!.bufferedAmount));
    const seen = follow(server.url, { onHint });
    await until(() => received === count);
    expect(unsentAtTenth).toBeGreaterThan(0);
    expect(seen.gaps).toBe(1);
  });

  it.each(['127.0.0.1', 'localhost'])('does not call %s unless its range is allowed', async (host) => {
    const server = await serve(() => undefined);
    const seen = follow(server.url.replace('127.0.0.1', host), { allowedRanges: [] });
    await until(() => seen.failures.length > 0);
    expect(seen.failures[0]).toContain('is not a public address');
    expect(server.requests).toEqual([]);
  });

  it('follows no redirect', async () => {
    const target = await serve(() => undefined);
    const server = await serve(() => undefined, {
      verifyClient: (_, done) => done(false, 302, 'Found', { location: target.url }),
    });
    const seen = follow(server.url);
    await until(() => seen.failures.length > 1);
    expect([seen.failures[0], target.requests]).toEqual([expect.stringContaining('status 302'), []]);
  });

  it('closes its connection, and reports no failure for that', async () => {
    let closed = false;
    const seen = follow((await serve((socket) => socket.on('close', () => (closed = true)))).url);
    await until(() => seen.gaps === 1);
    seen.stream.close();
    await until(() => closed);
    expect([seen.failures, seen.stream.isConnected]).toEqual([[], false]);
  });
});

describe('stream URLs', () => {
  it.each([
    ['https://pds.example/', 'wss://pds.example/xrpc/com.atproto.sync.subscribeRepos'],
    [
      'wss://relay.example/xrpc/com.atproto.sync.subscribeRepos',
      'wss://relay.example/xrpc/com.atproto.sync.subscribeRepos',
    ],
    ['wss://jet.example/subscribe', 'wss://jet.example/subscribe?wantedCollections=a.b.c'],
  ])('subscribes to %s', (base, expected) => {
    expect(subscriptionUrl(base, ['a.b.c']).href).toBe(expected);
  });

  it.each([
    '',
    'pds.example',
    'ws+unix:/a',
    'file:///a',
    'wss://u:p@a.example',
    'wss://a.example?x=1',
    'wss://a.example#x',
  ])('refuses %j', (text) => expect(isStreamUrl(text)).toBe(false));
});
