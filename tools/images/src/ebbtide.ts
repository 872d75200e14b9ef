import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import {
  cached,
  dropUnused,
  ensureBundles,
  SHARED_PROGRAMS,
  writeBusyboxImage,
  type Bundle,
} from '@ebbtide/node-bundle';
import { run } from '@ebbtide/processes';
import { SERVICES } from '@ebbtide/sdk';
import {
  cacheDir,
  defaultMinor,
  ensureKubernetes,
  ensurePrograms,
  ensureSqlite,
  minorsAround,
  minorsOf,
  say,
  SYSTEM_FOLDERS,
  usesOnlyReleases,
  which,
} from '@ebbtide/toolchain';
import type { Image } from './archive';
import { ensureLayer, type Layer } from './layers';
import { npmClosure } from './npm-closure';
import { programs, type Contents } from './stage';

export const IMAGE_NAMES = ['services', 'gateway', 'trial'] as const;
export type ImageName = (typeof IMAGE_NAMES)[number];

/** The bidder and its guests need the full versions of these programs. Busybox provides the rest. */
const BIDDER_PROGRAMS = [
  'sh',
  'chattr',
  'cp',
  'curl',
  'fallocate',
  'flock',
  'ip',
  'mkfs.ext4',
  'mount',
  'pivot_root',
  'setpriv',
  'sha256sum',
  'slirp4netns',
  'tar',
  'gzip',
  'truncate',
  'umount',
  'unshare',
];
const VOLUME_SERVER_PROGRAMS = ['qemu-nbd', 'qemu-img', 'mke2fs', 'debugfs'] as const;
const NOBODY = '65534:65534';

export interface BuildOptions {
  /** The built checkout. */
  root: string;
  tag: string;
  names: readonly ImageName[];
  /** Whether to include node bundles for older Kubernetes versions. The newest version's is always included. */
  olderMinors: boolean;
  cache?: string;
}

/** Builds the images. They have no base image: each holds Node with its libraries, and bundled programs. */
export async function buildImages({
  root,
  tag,
  names,
  olderMinors,
  cache = join(cacheDir(), 'layers'),
}: BuildOptions): Promise<Image[]> {
  const dist = join(root, 'dist');
  const copied = (...files: string[]): Contents =>
    Object.fromEntries(files.map((file) => [`app/${file}`, { from: join(dist, file) }]));
  const built = (...paths: string[]): Contents => copied(...withChunks(dist, paths));
  const consoleFiles = fs.readdirSync(join(dist, 'console')).map((file) => `console/${file}`);
  const node = ensureLayer(cache, {
    ...(await programs({ 'usr/local/bin/node': process.execPath })),
    'etc/passwd': { text: 'root:x:0:0:root:/:/bin/false\nnobody:x:65534:65534:nobody:/:/bin/false\n' },
    'app/package.json': { text: '{"type":"module"}\n' },
    'app/LICENSE': { from: join(root, 'LICENSE') },
  });
  const others = SERVICES.filter((name) => name !== 'gateway' && name !== 'control-plane').map(
    (name) => `${name}/main`,
  );
  const layersOf: Record<ImageName, () => Promise<Layer>[]> = {
    services: () => [
      volumeServerSystem().then((contents) => ensureLayer(cache, contents)),
      ensureLayer(
        cache,
        built(
          ...others,
          'keeper/main',
          'keeper/check',
          'archive/main',
          'volume-server/main',
          'etcd-proxy/main',
        ),
      ),
    ],
    gateway: () => [
      bundles(root, olderMinors).then((contents) => ensureLayer(cache, contents, { compress: false })),
      ensureLayer(cache, {
        ...built('gateway/main', 'control-plane/main', 'gateway/plan-worker'),
        ...copied(...consoleFiles),
      }),
    ],
    trial: () => [
      bidderSystem(cache).then((contents) => ensureLayer(cache, contents)),
      ensureSqlite(root).then(() =>
        ensureLayer(cache, npmClosure(root, ['@atproto/pds', '@did-plc/server'], 'app')),
      ),
      ensureLayer(cache, built('local-stack/trial', 'bidder/main')),
    ],
  };
  const Labels = {
    'org.opencontainers.image.licenses': 'Apache-2.0',
    'org.opencontainers.image.version': tag,
  };
  const images = await allOf(
    names.map(async (name) => ({
      name,
      tag,
      layers: await allOf([node, ...layersOf[name]()]),
      config: { Entrypoint: ['node'], User: NOBODY, Labels },
    })),
  );
  dropUnused(cache);
  return images;
}

/** The node bundles that the gateway's image contains. */
export async function nodeBundles(root: string, olderMinors: boolean): Promise<Bundle[]> {
  const shared = await ensurePrograms(SHARED_PROGRAMS.filter((name) => name !== 'node'));
  const newest = defaultMinor();
  // A release has every version, so that the clusters of an installation that is upgraded to it keep running.
  const oldest = usesOnlyReleases() ? minorsOf().slice(0, 1) : [];
  return ensureBundles(
    join(cacheDir(), 'bundles'),
    { ...shared, node: process.execPath, agent: join(root, 'dist/node-agent/main.js') },
    await ensureKubernetes(olderMinors ? minorsAround([...oldest, newest]) : [newest]),
    () => say('Building the node bundles'),
  );
}

async function bundles(root: string, olderMinors: boolean): Promise<Contents> {
  const made = await nodeBundles(root, olderMinors);
  return Object.fromEntries(
    made.map(({ version, archive }) => [`app/bundles/${version}.tgz`, { from: archive }]),
  );
}

async function volumeServerSystem(): Promise<Contents> {
  const stack = await ensurePrograms(VOLUME_SERVER_PROGRAMS);
  return programs(Object.fromEntries(VOLUME_SERVER_PROGRAMS.map((name) => [`usr/bin/${name}`, stack[name]])));
}

async function bidderSystem(cache: string): Promise<Contents> {
  const { busybox } = await ensurePrograms(['busybox']);
  const image = { name: 'ebbtide.local/busybox:1', command: ['/bin/sh'] };
  const guestCache = await cached(cache, [image, busybox, fs.statSync(busybox).mtimeMs], (draft) =>
    writeBusyboxImage(join(draft, 'busybox.tar'), busybox, image),
  );
  const applets = (await run(busybox, ['--list'])).trim().split('\n');
  const whole = BIDDER_PROGRAMS.map(
    (name) => [`usr/bin/${name}`, which(name, SYSTEM_FOLDERS) ?? name] as const,
  );
  const roots = '/etc/ssl/certs/ca-certificates.crt';
  return {
    ...Object.fromEntries(applets.map((name) => [`usr/bin/${name}`, { link: 'busybox' }])),
    ...(await programs({ ...Object.fromEntries(whole), 'usr/bin/busybox': busybox })),
    bin: { link: 'usr/bin' },
    ...(fs.existsSync(roots) && { [roots.slice(1)]: { from: roots } }),
    'app/guest-cache/images/busybox.tar': { from: join(guestCache, 'busybox.tar') },
  };
}

/** The files of built programs, and those that they import. */
function withChunks(dist: string, programs: string[]): string[] {
  const files = new Set(programs.map((program) => `${program}.js`));
  for (const file of files) {
    // The bundler breaks long lines, also within a string.
    const code = fs.readFileSync(join(dist, file), 'utf8').replaceAll('\\\n', '');
    for (const [, chunk = ''] of code.matchAll(/"\.\/([\w.-]+-[A-Z0-9]{8}\.js)"/g))
      files.add(join(dirname(file), chunk));
  }
  return [...files];
}
