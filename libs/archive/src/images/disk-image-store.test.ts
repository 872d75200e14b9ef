import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { listFolder } from '@ebbtide/files';
import { digestOf } from '@ebbtide/oci';
import { bytesOf, ociImage } from '@ebbtide/oci/testing';
import { afterAll, beforeEach, expect, it } from '@jest/globals';
import { DiskImageStore } from './disk-image-store';

const root = fs.mkdtempSync(join(tmpdir(), 'ebbtide-image-store-'));
const RULES = { quotaBytes: 25_000, architecture: 'amd64' };
const [base, one, two] = ['base', 'one', 'two'].map((word) => Buffer.alloc(10_000, word)) as [
  Buffer,
  Buffer,
  Buffer,
];
let [folder, now] = ['', 0];
let store: DiskImageStore;

beforeEach(() => {
  folder = fs.mkdtempSync(join(root, 'store-'));
  store = new DiskImageStore({ now: () => now }, folder, 1);
});
afterAll(() => fs.rmSync(root, { recursive: true }));

async function begin(name: string, layers: Buffer[], { cluster = 'a', architecture = 'amd64' } = {}) {
  const contents = Object.values(ociImage(layers, architecture).files).map(bytesOf);
  const blobs = contents.map((content) => ({ digest: digestOf(content), size: content.length }));
  const { id, missing } = await store.beginLoad(
    cluster,
    { images: [{ name, digest: blobs[0]!.digest }], blobs },
    RULES,
  );
  const send = async (except?: Buffer) => {
    for (const content of contents.filter((each) => each !== except && missing.includes(digestOf(each))))
      await store.addBlob(cluster, id, digestOf(content), Readable.from([content]));
  };
  return { id, missing, send, finish: () => store.finishLoad(cluster, id) };
}

async function load(...args: Parameters<typeof begin>) {
  const { missing, send, finish } = await begin(...args);
  await send();
  await finish();
  return missing;
}

const isStored = (layer: Buffer) =>
  listFolder(join(folder, 'a/blobs/sha256')).includes(digestOf(layer).slice(7));
const names = async () => (await store.list('a')).map(({ name }) => name.replace('docker.io/library/', ''));

it('asks only for the changed layer, and frees the one that it replaces', async () => {
  await load('app', [base, one]);
  const missing = await load('app', [base, two]);
  expect([base, two].map((layer) => missing.includes(digestOf(layer)))).toEqual([false, true]);
  expect([base, one, two].map(isStored)).toEqual([true, false, true]);
  expect([await names(), await load('app', [base, two])]).toEqual([['app:latest'], []]);
});

it('keeps a shared layer until its last image is deleted', async () => {
  await load('app', [base, one]);
  await load('base', [base]);
  await store.delete('a', 'app');
  expect([base, one].map(isStored)).toEqual([true, false]);
  await store.delete('a', 'base:latest');
  expect(listFolder(join(folder, 'a/blobs/sha256'))).toEqual([]);
  await expect(store.delete('a', 'app')).rejects.toThrow('no image docker.io/library/app:latest');
});

it('shares nothing between clusters', async () => {
  await load('app', [base]);
  await expect(store.readBlob('b', digestOf(base))).rejects.toMatchObject({ code: 'not-found' });
  await expect(store.readBlob('b', `sha256:../../../a/index.json`)).rejects.toMatchObject({
    code: 'invalid',
  });
  expect(await load('app', [base], { cluster: 'b' })).toContain(digestOf(base));
});

it('keeps the old image if a load is over the quota, damaged, incomplete or for another architecture', async () => {
  await load('app', [base]);
  const before = await store.list('a');
  await expect(begin('app', [base, one, two])).rejects.toThrow('over their quota of 24.4Ki');
  await expect(load('app', [one], { architecture: 'arm64' })).rejects.toThrow('built for linux/arm64');
  const { id, send, finish } = await begin('app', [one]);
  const sendAsOne = (...pieces: Buffer[]) => store.addBlob('a', id, digestOf(one), Readable.from(pieces));
  await expect(sendAsOne(two)).rejects.toThrow('has the wrong digest');
  await expect(sendAsOne(one, one)).rejects.toThrow('more than its 10000 bytes');
  await expect(store.addBlob('a', id, digestOf(two), Readable.from([two]))).rejects.toThrow('does not list');
  await send(one);
  await expect(finish()).rejects.toThrow('which was not sent');
  expect(await store.list('a')).toEqual(before);
  expect([listFolder(join(folder, 'a/blobs/sha256')).length, listFolder(join(folder, 'a/uploads'))]).toEqual([
    3,
    [],
  ]);
});

it('holds two loads at once to the quota', async () => {
  await load('base', [base]);
  const [first, second] = [await begin('first', [one]), await begin('second', [two])];
  await Promise.all([first.send(), second.send()]);
  await first.finish();
  await expect(second.finish()).rejects.toMatchObject({ code: 'too-large' });
  expect(await names()).toEqual(['base:latest', 'first:latest']);
});

it('keeps a layer that an open load counts on, although its image is deleted', async () => {
  await load('base', [base]);
  const open = await begin('app', [base, one]);
  await store.delete('a', 'base');
  await open.send();
  expect(await open.finish()).toMatchObject([
    { layers: [{ digest: digestOf(base) }, { digest: digestOf(one) }] },
  ]);
});

it('reuses what an interrupted load sent, and frees the rest when it needs the room', async () => {
  const interrupted = await begin('app', [base, one]);
  await interrupted.send();
  expect(await load('app', [base, two])).not.toContain(digestOf(base));
  expect(isStored(one)).toBe(false);
  await expect(interrupted.finish()).rejects.toThrow('The load was cancelled');
});

it('frees what an abandoned load sent at the first change after an hour', async () => {
  await (await begin('app', [one])).send();
  await load('base', [base]);
  expect(isStored(one)).toBe(true);
  now += 3_600_000;
  await load('base', [base]);
  expect(isStored(one)).toBe(false);
});

it('leaves nothing after an erasure, although a blob was arriving', async () => {
  await load('base', [base]);
  const content = new PassThrough();
  const arriving = store.addBlob('a', (await begin('app', [one])).id, digestOf(one), content);
  const failed = arriving.catch(() => 'failed');
  await store.erase('a');
  content.end(one);
  expect([await failed, listFolder(folder)]).toEqual(['failed', []]);
});

it("refuses a blob that would use the disk's reserve", async () => {
  store = new DiskImageStore({ now: () => now }, folder, 2 ** 50);
  await expect(load('app', [base])).rejects.toThrow('no room for the image');
});

it('reads the first version of its layout, and refuses an unknown one', async () => {
  fs.cpSync(join(import.meta.dirname, 'fixtures/layout-1'), join(folder, 'a'), { recursive: true });
  const [image] = await store.list('a');
  expect(image).toMatchObject({ name: 'ghcr.io/me/app:1', loadedAt: '2026-01-01T00:00:00.000Z' });
  expect(String(await buffer(await store.readBlob('a', image!.layers[0]!.digest)))).toBe('layer');
  fs.writeFileSync(join(folder, 'a/oci-layout'), '{"imageLayoutVersion":"2.0.0"}');
  await expect(store.list('a')).rejects.toThrow('not an OCI layout of version 1.0.0');
});

it('keeps no blob for a load that understated its size', async () => {
  const layers = ['a', 'b', 'c', 'd'].map((letter) => Buffer.alloc(20_000, letter));
  const blobs = layers.map((layer) => ({ digest: digestOf(layer), size: 1 }));
  await store.beginLoad('a', { images: [{ name: 'pin:1', digest: blobs[0]!.digest }], blobs }, RULES);
  for (const layer of layers) await load('app:1', [layer]);
  await expect(store.readBlob('a', blobs[0]!.digest)).rejects.toThrow();
});

it('counts the blobs of a deleted image against the loads that still list them', async () => {
  const layers = ['a', 'b'].map((letter) => Buffer.alloc(20_000, letter));
  for (const layer of layers) {
    await load('app:1', [layer]);
    await begin('app:1', [layer]);
    await store.delete('a', 'app:1');
  }
  await expect(store.readBlob('a', digestOf(layers[0]!))).rejects.toThrow();
});
