import { once } from 'node:events';
import { get } from 'node:http';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { OwnedClusters } from '@ebbtide/clusters';
import type { Hosting } from '@ebbtide/hosting';
import { EbbtideError, NODE_IMAGES_PATH } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { streamAnswer } from '@ebbtide/volumes';
import { afterAll, beforeEach, expect, it } from '@jest/globals';
import type { ControlPlaneClient } from '../control-plane/control-plane-client';
import { NodeRequests } from '../nodes/node-requests';
import type { Tunnels } from '../nodes/tunnels';
import { NodeImages } from './node-images';

const [STORED, ENDLESS, ABSENT] = ['a', 'b', 'c'].map((hex) => `sha256:${hex.repeat(64)}`);
const claim = { metadata: { uid: 'node' }, spec: { cluster: { id: 'own' } }, status: {} };
let lists = 0;
let onChange: (changed: object, event: object) => void;

const hosting = {
  cluster: () => undefined,
  nodeClaim: () => claim,
  nodeClaims: { onChange: (handler: typeof onChange) => (onChange = handler) },
} as unknown as Hosting;
const tunnels = {} as Tunnels;
/** Answers with the path that it was asked for. */
const controlPlane = {
  call: (path: string) => (lists++, Promise.resolve([path])),
  open: (path: string) => {
    if (path.endsWith(ABSENT!)) return Promise.reject(new EbbtideError('not-found', 'No such blob.'));
    if (!path.endsWith(ENDLESS!)) return Promise.resolve(Readable.from([path]));
    const endless = new PassThrough();
    endless.write('start');
    return Promise.resolve(endless);
  },
} as unknown as ControlPlaneClient;
new NodeImages(hosting, {} as OwnedClusters, tunnels, controlPlane, new NodeRequests(hosting, tunnels));
const server = createServer((socket: Socket) => tunnels.onPlainConnection('node', socket));
await listen(server, { host: '127.0.0.1', port: 0 });
const ask = (path = '') =>
  streamAnswer(get(`http://127.0.0.1:${(server.address() as AddressInfo).port}${NODE_IMAGES_PATH}${path}`));

beforeEach(() => void (claim.status = { phase: 'Running' }));
afterAll(() => void server.close());

it("reads only below the cluster of the node's NodeClaim", async () => {
  expect(await text(await ask())).toBe('["clusters/own/images"]');
  expect(await text(await ask(STORED))).toBe(`clusters/own/images/${STORED}`);
  await expect(ask(ABSENT)).rejects.toMatchObject({ code: 'not-found' });
  await expect(ask(`..%2f..%2fother%2fimages%2f${STORED}`)).rejects.toMatchObject({ code: 'invalid' });
});

it('ends the download of a node that is released, and refuses its next', async () => {
  const download = await ask(ENDLESS);
  claim.status = { phase: 'Released' };
  onChange(claim, {});
  await expect(text(download)).rejects.toThrow();
  await expect(ask(STORED)).rejects.toMatchObject({ code: 'forbidden' });
});

it('serves only the first of the requests that a node pipelines', async () => {
  lists = 0;
  const socket = connect((server.address() as AddressInfo).port, '127.0.0.1').on('error', () => undefined);
  socket.write(`GET ${NODE_IMAGES_PATH} HTTP/1.1\r\nhost: gateway\r\n\r\n`.repeat(50));
  await once(socket.resume(), 'close').catch(() => undefined);
  expect(lists).toBe(1);
});
