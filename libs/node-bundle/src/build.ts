import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { gzipSync } from 'node:zlib';
import { allOf } from '@ebbtide/concurrency';
import { sha256OfFile } from '@ebbtide/files';
import { run } from '@ebbtide/processes';
import { cached, dropUnused } from './cache';
import { CNI_PLUGIN } from './cni-plugin';
import { FIXED_MODES, REPRODUCIBLE_TAR, writeBusyboxImage } from './images';
import { PAUSE_IMAGE } from './layout';

const PROGRAMS = ['node', 'runc', 'busybox', 'wg', 'wireguard-go', 'coredns', 'nft', 'conntrack'] as const;
/** The programs that mount durable volumes. They share most of their libraries. */
const VOLUME_PROGRAMS = [
  'qemu-storage-daemon',
  'nbdfuse',
  'losetup',
  'e2fsck',
  'resize2fs',
  'dumpe2fs',
] as const;
const KUBERNETES = ['kubelet', 'kube-proxy'] as const;
/** Each Kubernetes version gets a containerd that supports it. */
const CONTAINERD = ['containerd', 'containerd-shim-runc-v2', 'ctr'] as const;
const CNI_PLUGINS = ['ptp', 'host-local', 'loopback', 'portmap'] as const;
const IPTABLES = ['iptables', 'ip6tables'].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
/** The C library is not bundled, because it must match the guest's own loader. */
const C_LIBRARY = /^(libc|libm|libdl|libpthread|librt|libresolv|libutil)\.so/;
/** Raise this when a change makes the same sources give a different bundle. */
const LAYOUT_VERSION = 4;
/** The two empty blocks with which a tar archive ends. */
const TAR_END = Buffer.alloc(1_024);

/** The programs that every bundle has, whatever its Kubernetes version. */
export const SHARED_PROGRAMS = [
  ...PROGRAMS,
  ...VOLUME_PROGRAMS,
  ...CNI_PLUGINS,
  'xtables-nft-multi',
] as const;

/** The path of each part on this machine. */
export type BundleSources = Record<(typeof SHARED_PROGRAMS)[number] | 'agent', string>;

export type KubernetesSources = Record<(typeof KUBERNETES | typeof CONTAINERD)[number], string>;

export interface Bundle {
  version: string;
  archive: string;
  sha256: string;
  /** The folder with the archive's unpacked content. */
  unpacked: string;
}

/**
 * Builds a bundle for each Kubernetes version, unless it is cached. A bundle is five concatenated layers, which gzip
 * and tar read as one archive, so the layers that bundles share are compressed and unpacked only once.
 */
export async function ensureBundles(
  cacheDir: string,
  sources: BundleSources,
  versions: Record<string, KubernetesSources>,
  onBuild: () => void,
): Promise<Bundle[]> {
  let building = false;
  const ensure = (inputs: unknown, fill: (folder: string) => Promise<void>): Promise<string> =>
    cached(cacheDir, [LAYOUT_VERSION, inputs], (folder) => {
      if (!building) onBuild();
      building = true;
      return fill(folder);
    });
  const layer = (inputs: unknown, fill: (root: string) => Promise<void>): Promise<string> =>
    ensure(inputs, (folder) => fill(join(folder, 'root')).then(() => compress(folder)));
  const containerds = new Map<string, Promise<string>>();
  const containerdLayer = (programs: KubernetesSources): Promise<string> => {
    const made =
      containerds.get(programs.containerd) ??
      layer(stampsOf(CONTAINERD, programs), (root) => addPrograms(root, CONTAINERD, programs));
    containerds.set(programs.containerd, made);
    return made;
  };
  const shared = allOf([
    layer([stampsOf([...PROGRAMS, ...CNI_PLUGINS, 'xtables-nft-multi'], sources), CNI_PLUGIN], (root) =>
      addSystem(root, sources),
    ),
    layer(stampsOf(VOLUME_PROGRAMS, sources), (root) => addVolumePrograms(root, sources)),
    sha256OfFile(sources.agent).then((hash) =>
      layer(hash, async (root) => copy(sources.agent, join(root, 'agent.mjs'))),
    ),
  ]);
  const bundles = await allOf(
    Object.entries(versions).map(async ([version, programs]) => {
      const own = layer(stampsOf(KUBERNETES, programs), (root) => addPrograms(root, KUBERNETES, programs));
      const layers = (await allOf([shared, containerdLayer(programs), own])).flat();
      const folder = await ensure(layers, (draft) => assemble(draft, layers));
      return {
        version,
        archive: join(folder, 'bundle.tgz'),
        sha256: fs.readFileSync(join(folder, 'sha256'), 'utf8'),
        unpacked: join(folder, 'root'),
      };
    }),
  );
  dropUnused(cacheDir);
  return bundles;
}

function stampsOf<K extends string>(names: readonly K[], sources: Record<K, string>): unknown {
  return names.map((name) => {
    const { size, mtimeMs } = fs.statSync(sources[name]);
    return [name, size, mtimeMs];
  });
}

/** Leaves out the archive's end, so that another layer can follow. */
async function compress(folder: string): Promise<void> {
  const [root, tar] = [join(folder, 'root'), join(folder, 'layer.tar')];
  await run('tar', [...REPRODUCIBLE_TAR, FIXED_MODES, '--blocking-factor=1', '-C', root, '-cf', tar, '.']);
  fs.truncateSync(tar, fs.statSync(tar).size - TAR_END.length);
  await run('gzip', ['-1n', tar]);
}

async function assemble(folder: string, layers: string[]): Promise<void> {
  for (const layer of layers) await run('cp', ['-aT', '--link', join(layer, 'root'), join(folder, 'root')]);
  const archive = join(folder, 'bundle.tgz');
  await pipeline(async function* () {
    for (const layer of layers)
      yield* fs.createReadStream(join(layer, 'layer.tar.gz'), { highWaterMark: 2 ** 20 });
    yield gzipSync(TAR_END);
  }, fs.createWriteStream(archive));
  fs.writeFileSync(join(folder, 'sha256'), await sha256OfFile(archive));
}

async function addPrograms<K extends string>(
  root: string,
  names: readonly K[],
  sources: Record<K, string>,
): Promise<void> {
  for (const name of names) {
    const libraries = await librariesOf(sources[name]);
    if (libraries.size === 0) copy(sources[name], join(root, 'bin', name));
    else addWrapped(root, name, sources[name], libraries, { [name]: '' });
  }
}

async function addVolumePrograms(root: string, sources: BundleSources): Promise<void> {
  for (const name of VOLUME_PROGRAMS)
    addWrapped(root, name, sources[name], await librariesOf(sources[name]), { [name]: '' }, 'volumes');
}

async function addSystem(root: string, sources: BundleSources): Promise<void> {
  for (const name of CNI_PLUGINS) copy(sources[name], join(root, 'cni', name));
  fs.writeFileSync(join(root, 'cni', CNI_PLUGIN.name), CNI_PLUGIN.script, { mode: 0o755 });
  await addPrograms(root, PROGRAMS, sources);
  const xtables = sources['xtables-nft-multi'];
  const libraries = await librariesOf(xtables);
  addWrapped(root, 'xtables', xtables, libraries, Object.fromEntries(IPTABLES.map((name) => [name, name])));
  const [, libxtables = ''] = [...libraries].find(([name]) => name.startsWith('libxtables.')) ?? [];
  fs.cpSync(join(dirname(libxtables), 'xtables'), join(root, 'lib/xtables'), {
    recursive: true,
    verbatimSymlinks: true,
  });
  // `wait` reaps the orphaned processes of a pod that shares its process namespace.
  const command = ['/bin/sh', '-c', 'trap exit TERM INT; while :; do sleep 86400 & wait; done'];
  await writeBusyboxImage(join(root, 'images/pause.tar'), sources.busybox, { name: PAUSE_IMAGE, command });
}

/** Adds a program with its libraries, and a script in `bin/` for each name under which it is called. */
function addWrapped(
  root: string,
  name: string,
  source: string,
  libraries: Map<string, string>,
  commands: Record<string, string>,
  libraryFolder = name,
): void {
  copy(source, join(root, 'libexec', name));
  for (const [library, path] of libraries) copy(path, join(root, 'lib', libraryFolder, library));
  for (const [command, firstArgument] of Object.entries(commands)) {
    const script = `#!/bin/sh
root=\${0%/bin/*}
LD_LIBRARY_PATH=$root/lib/${libraryFolder} XTABLES_LIBDIR=$root/lib/xtables exec $root/libexec/${name} ${firstArgument} "$@"
`;
    fs.mkdirSync(join(root, 'bin'), { recursive: true });
    fs.writeFileSync(join(root, 'bin', command), script, { mode: 0o755 });
  }
}

async function librariesOf(program: string): Promise<Map<string, string>> {
  const listing = await run('ldd', [program]).catch((error: Error) => {
    if (error.message.includes('not a dynamic executable')) return '';
    throw error;
  });
  const found = [...listing.matchAll(/^\s*([^\s/]+) => (\/.+) \(0x/gm)].map(
    ([, name = '', path = '']) => [name, path] as const,
  );
  return new Map(found.filter(([name]) => !C_LIBRARY.test(name)));
}

function copy(from: string, to: string): void {
  fs.mkdirSync(dirname(to), { recursive: true });
  fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
}
