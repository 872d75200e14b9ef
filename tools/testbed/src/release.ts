import * as fs from 'node:fs';
import { join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { IMAGE_NAMES, type Image, type Layer } from '@ebbtide/images';
import { run } from '@ebbtide/processes';
import { cacheDir, ensurePackages, say, withLock } from '@ebbtide/toolchain';
import { standIn } from './stand-ins';

/** The latest release, and the version of Vault that its chart installs. */
const RELEASE = { commit: '680cf206fab98a2882e9e2f0ee477f4f59cd758b', vault: '1.21.4' };
export const RELEASE_TAG = 'released';

export interface Release {
  /** Its built checkout. */
  root: string;
  images: Image[];
}

/** Takes the release from git's history and builds it, unless it is cached. Returns its folder. */
export async function releasedCheckout(repository: string): Promise<string> {
  const root = join(cacheDir(), 'releases', RELEASE.commit);
  await once(root, 'built', async () => {
    say(`Building the release, ${RELEASE.commit}`);
    await extractRelease(repository, root);
    await runTool(root, 'tools/pack.js', join(root, 'dist/sdk'));
    const [tarball = ''] = fs.globSync(join(root, 'dist/sdk/ebbtide-sdk-*.tgz'));
    await unpack(tarball, join(root, 'dist/sdk'));
  });
  return root;
}

/** The entry point of the SDK's package, as the release packs it. */
export function releasedSdk(checkout: string): string {
  return join(checkout, 'dist/sdk/package/index.js');
}

/** Builds the release's images with its own tools, unless they are cached. */
export async function buildRelease(repository: string): Promise<Release> {
  const root = await releasedCheckout(repository);
  const oci = join(root, 'dist/oci');
  await once(root, 'imaged', async () => {
    say("Building the release's images");
    await runTool(root, 'dist/images/main.js', '--newest-minor-only', `--tag=${RELEASE_TAG}`, `--out=${oci}`);
    for (const name of IMAGE_NAMES) await unpack(join(oci, `${name}.tar`), join(oci, name));
  });
  const { vault = '' } = await ensurePackages([
    { source: 'conda', name: `vault=${RELEASE.vault}`, programs: ['vault'], cachedOnly: true },
  ]);
  const images = await allOf([
    standIn('vault', 'usr/local/bin/vault', vault),
    ...IMAGE_NAMES.map((name) => readImage(name, join(oci, name))),
  ]);
  return { root, images: images.map((image) => ({ ...image, tag: RELEASE_TAG })) };
}

/** Copies the given paths of the release, or all of it, to `root`. */
export async function extractRelease(repository: string, root: string, ...paths: string[]): Promise<void> {
  const archive = `${root}.tar`;
  fs.mkdirSync(root, { recursive: true });
  await run('git', ['-C', repository, 'archive', `--output=${archive}`, RELEASE.commit, ...paths]).catch(
    (cause: unknown) => {
      throw new Error(`This test needs the commit ${RELEASE.commit}. Run \`git fetch --unshallow\`.`, {
        cause,
      });
    },
  );
  await unpack(archive, root);
}

/** Does a step of the release's build, unless an earlier run has completed it. */
function once(root: string, step: string, work: () => Promise<void>): Promise<void> {
  const stamp = join(root, 'dist', step);
  return withLock(`release ${root}`, async () => {
    if (fs.existsSync(stamp)) return;
    await work();
    fs.writeFileSync(stamp, '');
  });
}

function runTool(root: string, script: string, ...args: string[]): Promise<string> {
  return run(process.execPath, [join(root, 'tools/with-setup.js'), script, ...args]);
}

/** It removes the archive. */
async function unpack(archive: string, folder: string): Promise<void> {
  fs.mkdirSync(folder, { recursive: true });
  await run('tar', ['-C', folder, '-xf', archive]);
  fs.rmSync(archive);
}

/** Reads an OCI layout that has one image. */
function readImage(name: string, folder: string): Omit<Image, 'tag'> {
  type Descriptor = Pick<Layer, 'mediaType' | 'digest' | 'size'>;
  const fileOf = ({ digest }: Descriptor): string => join(folder, 'blobs', ...digest.split(':'));
  const read = (file: string): unknown => JSON.parse(fs.readFileSync(file, 'utf8'));
  const { manifests } = read(join(folder, 'index.json')) as { manifests: [Descriptor] };
  const manifest = read(fileOf(manifests[0])) as { config: Descriptor; layers: Descriptor[] };
  const { config, rootfs } = read(fileOf(manifest.config)) as Pick<Image, 'config'> & {
    rootfs: { diff_ids: string[] };
  };
  const layers = manifest.layers.map((layer, index) => ({
    ...layer,
    diffId: rootfs.diff_ids[index] ?? '',
    file: fileOf(layer),
  }));
  return { name, layers, config };
}
