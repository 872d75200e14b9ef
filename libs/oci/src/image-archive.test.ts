import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { run } from '@ebbtide/processes';
import { ensureRegistryTools } from '@ebbtide/toolchain';
import { afterAll, describe, expect, it } from '@jest/globals';
import { digestOf, Manifest, OCI_TYPES, parseDocument, REF_NAME } from './documents';
import { openImageArchive } from './image-archive';
import type { ArchiveInput } from './seekable';
import {
  blobFiles,
  configOf,
  descriptorOf,
  dockerFiles,
  hexOf,
  ociImage,
  tarOf,
  type TarContent,
} from './testing';

const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-oci-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

const layers = [await tarOf({ base: randomBytes(3_000) }), await tarOf({ app: randomBytes(100) })];
const [base, app] = layers as [Buffer, Buffer];
const config = configOf(layers);
const docker = dockerFiles(['app:1'], layers);
const [amd, arm] = [ociImage(layers), ociImage([app], 'arm64')];
const APP = [{ name: 'docker.io/library/app:1', layers: layers.map(digestOf) }];

const on = (architecture: string, entry: object, os = 'linux') => ({
  ...entry,
  platform: { os, architecture },
});
const named = (entry: object, name = 'app:1') => ({ ...entry, annotations: { [REF_NAME]: name } });
const layout = (files: TarContent, ...manifests: object[]) => ({ ...files, 'index.json': { manifests } });
const nested = (files: TarContent, ...manifests: object[]) =>
  layout({ ...files, ...blobFiles({ manifests }) }, named(descriptorOf(OCI_TYPES.index, { manifests })));

/** Each image's name and the digests of its uncompressed layers, as read from the source's own blobs. */
async function read(input: ArchiveInput | Buffer, name?: string) {
  const from = Buffer.isBuffer(input) ? Readable.from([input]) : input;
  await using source = await openImageArchive(from, { architecture: 'amd64', name });
  const blobs = new Map<string, Buffer>();
  for (const { digest, size } of source.blobs) {
    const content = await buffer(source.read(digest));
    expect([digestOf(content), content.length]).toEqual([digest, size]);
    blobs.set(digest, content);
  }
  return source.images.map((image) => ({
    name: image.name,
    layers: parseDocument(Manifest, blobs.get(image.digest)!, 'It').layers.map(({ digest, mediaType }) =>
      digestOf(mediaType.endsWith('gzip') ? gunzipSync(blobs.get(digest)!) : blobs.get(digest)!),
    ),
  }));
}

const FORMATS: Record<string, TarContent> = {
  'docker save before version 25': docker,
  'docker save since version 25': {
    ...layout(amd.files, {
      ...amd.entry,
      annotations: { 'io.containerd.image.name': 'docker.io/library/app:1', [REF_NAME]: '1' },
    }),
    'manifest.json': [{ Config: `blobs/sha256/${hexOf(config)}`, RepoTags: ['app:1'], Layers: [] }],
  },
  'docker save with an empty index': { ...docker, 'index.json': { manifests: null } },
  'docker save with the name only in manifest.json': {
    ...layout(amd.files, amd.entry),
    'manifest.json': [{ Config: `blobs/sha256/${hexOf(config)}`, RepoTags: ['app:1'], Layers: [] }],
  },
  'layers that are links': {
    ...docker,
    [`${hexOf(app)}.tar`]: app,
    '1/layer.tar': { symlink: `../${hexOf(app)}.tar` },
  },
  'compressed layers in the format of Docker': { ...docker, '0/layer.tar': gzipSync(base) },
  'paths that start with ./': Object.fromEntries(
    Object.entries(docker).map(([path, file]) => [`./${path}`, file]),
  ),
  'a multi-platform index with an attestation': nested(
    { ...arm.files, ...amd.files },
    on('unknown', descriptorOf(OCI_TYPES.manifest, {}), 'unknown'),
    on('arm64', arm.entry),
    on('amd64', amd.entry),
  ),
  'a multi-platform index of which one platform was pulled': nested(
    amd.files,
    on('arm64', arm.entry),
    on('amd64', amd.entry),
  ),
  'platforms as entries of index.json': layout(
    { ...arm.files, ...amd.files },
    named(arm.entry),
    named(amd.entry),
  ),
};

it.each(Object.entries(FORMATS))('reads %s, plain and compressed', async (_, files) => {
  const tar = await tarOf(files);
  for (const bytes of [tar, gzipSync(tar), zstdCompressSync(tar)]) expect(await read(bytes)).toEqual(APP);
});

it.each(['docker-archive', 'oci-archive'])(
  "reads skopeo's %s, which podman writes too",
  async (format) => {
    const [source, file] = [join(folder, `source-${format}`), join(folder, format)];
    fs.writeFileSync(source, await tarOf(docker));
    await run((await ensureRegistryTools()).skopeo, [
      'copy',
      `docker-archive:${source}`,
      `${format}:${file}:localhost/app:2`,
    ]);
    expect(await read(file)).toEqual([{ ...APP[0], name: 'localhost/app:2' }]);
  },
  120_000,
);

it('reads every image and every name, and lists a shared layer once', async () => {
  const other = ociImage([base]);
  const entries = [named(amd.entry), named(amd.entry, 'ghcr.io/me/app'), named(other.entry, 'me/base:1')];
  const tar = await tarOf(layout({ ...amd.files, ...other.files }, ...entries));
  expect((await read(tar)).map(({ name }) => name)).toEqual([
    'docker.io/library/app:1',
    'ghcr.io/me/app:latest',
    'docker.io/me/base:1',
  ]);
  await using source = await openImageArchive(Readable.from([tar]), { architecture: 'amd64' });
  expect(source.blobs).toHaveLength(6);
  await expect(read(tar, 'one:1')).rejects.toThrow('has 2 images');
});

it('gives an image the name that is asked for', async () => {
  for (const files of [dockerFiles(null, layers), layout(amd.files, named(amd.entry, 'latest'))]) {
    await expect(read(await tarOf(files))).rejects.toThrow('has no name');
    expect(await read(await tarOf(files), 'app:1')).toEqual(APP);
  }
});

describe('refuses', () => {
  const changed = Buffer.from(app).fill(1, 600, 601);
  const withLayer = (path: string) => ({
    ...docker,
    'manifest.json': [{ Config: `${hexOf(config)}.json`, RepoTags: ['a'], Layers: ['0/layer.tar', path] }],
  });
  const FAULTS: [string, TarContent, string][] = [
    [
      "a changed layer in Docker's format",
      { ...docker, '1/layer.tar': changed },
      '1/layer.tar has the wrong digest',
    ],
    ['a changed compressed layer', { ...docker, '1/layer.tar': gzipSync(changed) }, 'has the wrong digest'],
    [
      'a changed configuration',
      { ...docker, [`${hexOf(config)}.json`]: configOf([]) },
      'has the wrong digest',
    ],
    [
      'a changed blob',
      layout({ ...amd.files, [`blobs/sha256/${hexOf(app)}`]: changed }, named(amd.entry)),
      'has the wrong digest',
    ],
    ['a wrong size', layout(amd.files, named({ ...amd.entry, size: 1 })), 'should have 1'],
    ['a missing layer', withLayer('2/layer.tar'), 'it has no file "2/layer.tar"'],
    ['an entry above the archive', { ...docker, 'a/../../x': app }, '"a/../../x" leaves the archive'],
    ['an absolute entry', { ...docker, '/x': app }, 'leaves the archive'],
    ['a layer above the archive', withLayer('../layer.tar'), 'leaves the archive'],
    ['a link out of the archive', { ...docker, '1/layer.tar': { symlink: '../../x' } }, 'leaves the archive'],
    ['a loop of links', { ...docker, '1/layer.tar': { symlink: 'layer.tar' } }, 'has no file'],
    [
      'a digest that is a path',
      layout({}, { ...amd.entry, digest: 'sha256:../x' }),
      'must be a SHA-256 digest',
    ],
    ["another architecture in Docker's format", dockerFiles(['a'], layers, 'arm64'), 'built for linux/arm64'],
    ['another architecture in a layout', layout(arm.files, named(arm.entry)), 'nodes run linux/amd64'],
    ['an index without the architecture', nested({}, on('arm64', arm.entry)), 'built for linux/arm64'],
    [
      'an index without its files',
      nested(arm.files, on('amd64', amd.entry)),
      'Pull it with --platform linux/amd64',
    ],
    ['an invalid name', dockerFiles(['App:1'], layers), '"App:1" is not an image\'s name'],
    ['a manifest that is not JSON', { 'manifest.json': Buffer.from('{') }, 'manifest.json is not JSON'],
    ["a container's file system", { 'bin/sh': app }, 'not `docker export`'],
  ];

  it.each(FAULTS)('%s', async (_, files, cause) => {
    await expect(read(await tarOf(files))).rejects.toThrow(cause);
  });

  it('an archive that is cut off anywhere', async () => {
    const tar = await tarOf(docker);
    for (let length = 512; length < tar.length; length += 256)
      await expect(read(tar.subarray(0, length))).rejects.toThrow('truncated');
    await expect(read(gzipSync(tar).subarray(0, -20))).rejects.toThrow('truncated');
  });

  it('what is not an archive', async () => {
    await expect(read(Buffer.alloc(0))).rejects.toThrow('is empty');
    for (const text of ['FROM scratch\n', 'FROM scratch\n'.repeat(500)])
      await expect(read(Buffer.from(text))).rejects.toThrow('not a tar archive');
    await expect(read(folder)).rejects.toThrow('is a folder');
    await expect(read(join(folder, 'absent'))).rejects.toThrow('no such file');
  });
});
