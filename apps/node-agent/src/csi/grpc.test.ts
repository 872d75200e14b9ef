import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import * as http2 from 'node:http2';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { createGrpcServer, GRPC, GrpcError } from './grpc';
import { csiMessages, type VolumeRequest } from './messages';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-csi-'));
const path = join(folder, 'csi.sock');
const slow = { begun: Promise.withResolvers<undefined>(), done: Promise.withResolvers<object>() };
const server = createGrpcServer(csiMessages(), {
  NodeExpandVolume: ({ volumeId }: VolumeRequest) => {
    if (volumeId === 'gone') throw new GrpcError(GRPC.notFound, 'No “gone”,\n100%.');
    if (volumeId === 'bug') throw new Error('It broke.');
    if (volumeId === 'slow') return (slow.begun.resolve(undefined), slow.done.promise);
    return { capacityBytes: 2 ** 35 * volumeId.length };
  },
});
await listen(server, { path });
const session = http2.connect('http://localhost', { createConnection: () => connect(path) });

afterAll(() => {
  session.destroy();
  server.close();
  rmSync(folder, { recursive: true });
});

/** The bytes are written by hand, so that the field numbers are tested too. */
const volumeId = (id: string) => Buffer.concat([Buffer.of(0x0a, id.length), Buffer.from(id)]);
const send = (method: string, message: Buffer) =>
  session
    .request({ ':method': 'POST', ':path': `/csi.v1.Node/${method}`, 'content-type': 'application/grpc' })
    .end(Buffer.concat([Buffer.of(0, 0, 0, 0, message.length), message]));

async function call(method: string, message: Buffer) {
  const stream = send(method, message);
  const [[headers], [trailers], body] = await Promise.all([
    once(stream, 'response'),
    once(stream, 'trailers'),
    buffer(stream),
  ]);
  expect(headers).toMatchObject({ ':status': 200, 'content-type': 'application/grpc' });
  return [
    Number(trailers['grpc-status']),
    decodeURIComponent(trailers['grpc-message'] ?? ''),
    body.toString('hex'),
  ];
}

it('answers with a framed message and the status OK', async () => {
  expect(await call('NodeExpandVolume', volumeId('abc'))).toEqual([0, '', '000000000708808080808003']);
});

it.each([
  ['a refusal', 'NodeExpandVolume', volumeId('gone'), 5, 'No “gone”,\n100%.'],
  ['any other error', 'NodeExpandVolume', volumeId('bug'), 13, 'It broke.'],
  ['a message that cannot be read', 'NodeExpandVolume', Buffer.of(0x0a, 0xff), 13, expect.any(String)],
  ['an unknown method', 'NodeStageVolume', volumeId('a'), 12, 'There is no method NodeStageVolume.'],
  ['a method of every object', 'constructor', volumeId('a'), 12, 'There is no method constructor.'],
])('answers %s with a status and no message', async (_, method, message, status, text) => {
  expect(await call(method, message)).toEqual([status, text, '']);
});

it('goes on after the kubelet has given up a call', async () => {
  const accepted = once(server, 'stream');
  const stream = send('NodeExpandVolume', volumeId('slow'));
  const [[served]] = await Promise.all([accepted, slow.begun.promise]);
  stream.close(http2.constants.NGHTTP2_CANCEL);
  await once(served, 'close');
  slow.done.resolve({});
  expect((await call('NodeExpandVolume', volumeId('a')))[0]).toBe(0);
});
