import { connect, createSecureServer, type ServerHttp2Stream } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { answersOf, framed, GrpcError, messagesOf, trailersOf } from './grpc';
import { encodeField } from '../protobuf';
import { EtcdProxy } from './proxy';
import { REAL_CLOCK } from './read-budget';
import { Upstream, USERS_CHANGED } from './upstream';

const [TXN, WATCH] = ['/etcdserverpb.KV/Txn', '/etcdserverpb.Watch/Watch'];
const REQUEST = encodeField(1, Buffer.from('request'));
const CREATED = encodeField(3, 1n);

type Reply = Buffer | GrpcError | 'hang up';
/** What the etcd does with each message that it gets, in turn. */
const replies: Reply[] = [];
const received: Buffer[] = [];

async function misbehave(stream: ServerHttp2Stream, path: string | undefined) {
  let trailers = trailersOf();
  stream.on('error', () => undefined).on('wantTrailers', () => stream.sendTrailers(trailers));
  stream.respond({ ':status': 200 }, { waitForTrailers: true });
  for await (const message of messagesOf(stream.iterator({ destroyOnReturn: false }))) {
    received.push(message);
    const reply = replies.shift()!;
    if (reply === 'hang up') return stream.session?.destroy();
    if (reply instanceof GrpcError) trailers = trailersOf(reply);
    else stream.write(framed(reply));
    if (path !== WATCH) stream.end();
  }
}

const ca = await createAuthority('test-ca');
const etcd = createSecureServer(
  await issue(ca, { hosts: ['127.0.0.1'], commonName: 'etcd', usage: 'server' }),
);
etcd.on('stream', (stream, headers) => void misbehave(stream, headers[':path']).catch(() => undefined));
await listen(etcd, { host: '127.0.0.1', port: 0 });
const portOf = (server: { address(): unknown }) => (server.address() as AddressInfo).port;
const credential = await issue(ca, { commonName: 'tenant', usage: 'client' });
const upstream = new Upstream(
  { endpoint: `https://127.0.0.1:${portOf(etcd)}`, ca: ca.cert, ...credential },
  () => undefined,
);
const { server } = new EtcdProxy(upstream, 2 ** 20, REAL_CLOCK);
await listen(server, { host: '127.0.0.1', port: 0 });
const client = connect(`http://127.0.0.1:${portOf(server)}`);

afterAll(() => {
  client.destroy();
  upstream.close();
  for (const each of [server, etcd]) each.close();
});

/** The first answer to a request, if etcd gives these replies. */
async function firstAnswer(path: string, ...given: Reply[]) {
  received.length = 0;
  replies.splice(0, Infinity, ...given);
  const call = client.request({ ':method': 'POST', ':path': path });
  call.write(framed(REQUEST));
  if (path !== WATCH) call.end();
  return (await answersOf(call).next()).value;
}

it('sends a write again that etcd refused because its users changed', async () => {
  const refusal = new GrpcError('3', USERS_CHANGED);
  expect(await firstAnswer(TXN, refusal, refusal, Buffer.from('done'))).toEqual(Buffer.from('done'));
  expect(received).toEqual([REQUEST, REQUEST, REQUEST]);
});

it('creates a watch again that etcd refused for that reason', async () => {
  const reason = encodeField(6, Buffer.from(`rpc error: code = InvalidArgument desc = ${USERS_CHANGED}`));
  expect(await firstAnswer(WATCH, Buffer.concat([CREATED, encodeField(4, 1n), reason]), CREATED)).toEqual(
    CREATED,
  );
  expect(received).toEqual([REQUEST, REQUEST]);
});

it('passes any other refusal on, with its status and text', async () => {
  const message = 'etcdserver: mvcc: database space exceeded';
  await expect(firstAnswer(TXN, new GrpcError('8', message))).rejects.toMatchObject({ status: '8', message });
});

it('answers RangeStream as Unimplemented without calling etcd, so that the API server falls back on Range', async () => {
  await expect(firstAnswer('/etcdserverpb.KV/RangeStream', CREATED)).rejects.toMatchObject({ status: '12' });
  expect(received).toEqual([]);
});

it.each([TXN, WATCH])(
  'fails %s as Unavailable if the connection is lost, repeats nothing, and connects again',
  async (path) => {
    await expect(firstAnswer(path, 'hang up')).rejects.toMatchObject({ status: '14' });
    expect(received).toHaveLength(1);
    expect(await firstAnswer(path, CREATED)).toEqual(CREATED);
  },
);
