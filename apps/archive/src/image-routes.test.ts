import * as fs from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { DiskArchive, RemoteArchive } from '@ebbtide/archive';
import { Clock } from '@ebbtide/clock';
import { listFolder, writeAtomically } from '@ebbtide/files';
import { digestOf } from '@ebbtide/oci';
import { bytesOf, ociImage } from '@ebbtide/oci/testing';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { createArchiveServer } from './archive-server';

const ID = 'a'.repeat(20);
const RULES = { quotaBytes: 2 ** 24, architecture: 'amd64' };
const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-archive-'));
const ca = await createAuthority('test');
const { cert, key } = await issue(ca, { commonName: 'control-plane', hosts: ['127.0.0.1'], usage: 'both' });
for (const [name, pem] of Object.entries({ 'ca.crt': ca.cert, 'tls.crt': cert, 'tls.key': key }))
  writeAtomically(join(folder, name), pem);
const disk = new DiskArchive(new Clock(), folder, undefined, 1);
const server = createArchiveServer(disk, folder, { warn: () => undefined });
await listen(server, { host: '127.0.0.1', port: 0 });
const archive = new RemoteArchive(`https://127.0.0.1:${(server.address() as AddressInfo).port}`, folder);

afterAll(() => {
  server.close().closeAllConnections();
  fs.rmSync(folder, { recursive: true });
});

it('loads, serves, deletes and erases images, and passes refusals on', async () => {
  const { images } = archive;
  const layer = Buffer.alloc(2 ** 21, 'layer');
  const contents = Object.values(ociImage([layer]).files).map(bytesOf);
  const blobs = contents.map((content) => ({ digest: digestOf(content), size: content.length }));
  const request = {
    images: ['a.io/a:1', 'a.io/b:1'].map((name) => ({ name, digest: blobs[0]!.digest })),
    blobs,
  };
  await expect(images.beginLoad(ID, request, { ...RULES, quotaBytes: 1 })).rejects.toThrow(
    'over their quota',
  );
  const { id } = await images.beginLoad(ID, request, RULES);
  const send = (digest: string, content: Buffer) => images.addBlob(ID, id, digest, Readable.from([content]));
  await expect(send(blobs[0]!.digest, layer)).rejects.toThrow('has more than its');
  for (const content of contents) await send(digestOf(content), content);
  expect(await images.finishLoad(ID, id)).toEqual(await images.list(ID));

  expect(await images.delete(ID, 'a.io/a:1')).toMatchObject({ name: 'a.io/a:1' });
  expect(digestOf(await buffer(await images.readBlob(ID, digestOf(layer))))).toBe(digestOf(layer));
  await archive.erase(ID);
  await expect(images.readBlob(ID, digestOf(layer))).rejects.toMatchObject({ code: 'not-found' });
  expect(listFolder(join(folder, 'images'))).toEqual([]);
});
