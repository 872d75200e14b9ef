import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { sha256OfFile } from '@ebbtide/files';
import { run } from '@ebbtide/processes';
import { writeArchive } from './archive';
import { cached, dropUnused } from './cache';
import { CNI_PLUGIN } from './cni-plugin';
import { writeBusyboxImage } from './images';
import { PAUSE_IMAGE } from './layout';
import { PART_FILE, writePart } from './part';
import { slim } from './slim';

const SYSTEM = ['runc', 'busybox', 'wg', 'wireguard-go', 'nft', 'conntrack'] as const;
const XTABLES = 'xtables-nft-multi';
/** The programs that mount durable volumes. They share most of their libraries. */
const VOLUME_PROGRAMS = [
  'qemu-storage-daemon',
  'nbdfuse',
  'losetup',
  'e2fsck',
  'resize2fs',
  'dumpe2fs',
] as const;
/** Each Kubernetes version gets a containerd that supports it. */
const CONTAINERD = ['containerd', 'containerd-shim-runc-v2', 'ctr'] as const;
/** containerd's programs share much of their code. A dictionary that spans them saves a quarter of their packed size. */
const CONTAINERD_DICTIONARY_MIB = 96;
const CNI_PLUGINS = ['ptp', 'host-local', 'loopback', 'portmap'] as const;
const IPTABLES = ['iptables', 'ip6tables'].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
/** The C library is not bundled, because it must match the guest's own loader. */
const C_LIBRARY = /^(libc|libm|libdl|libpthread|librt|libresolv|libutil)\.so/;
/** Raise this when a change makes the same sources give a different bundle. */
const LAYOUT_VERSION = 6;

/** The programs that every bundle has, whatever its Kubernetes version. */
export const SHARED_PROGRAMS = [
  'node',
  'coredns',
  'xz',
  ...SYSTEM,
  ...VOLUME_PROGRAMS,
  ...CNI_PLUGINS,
  XTABLES,
] as const;

/** The path of each part on this machine. */
export type BundleSources = Record<(typeof SHARED_PROGRAMS)[number] | 'agent', string>;

export type KubernetesSources = Record<'kubelet' | 'kube-proxy' | (typeof CONTAINERD)[number], string>;

export interface Bundle {
  version: string;
  archive: string;
  sha256: string;
  /** The folder with the bundle's files, ready to run. */
  unpacked: string;
}

/** Builds a bundle for each Kubernetes version, unless it is cached. A part that bundles share is built only once. */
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
  const started = new Map<string, Promise<string>>();
  const part = (
    inputs: unknown,
    fill: (root: string) => Promise<void>,
    xz?: string,
    dictionaryMiB?: number,
  ): Promise<string> => {
    const key = JSON.stringify(inputs);
    const made =
      started.get(key) ??
      ensure(inputs, (folder) => fill(join(folder, 'root')).then(() => writePart(folder, xz, dictionaryMiB)));
    started.set(key, made);
    return made;
  };
  const programs = <K extends string>(
    names: readonly K[],
    from: Record<K, string>,
    dictionaryMiB?: number,
  ): Promise<string> =>
    part(stampsOf(names, from), (root) => addPrograms(root, names, from), sources.xz, dictionaryMiB);
  const agentHash = await sha256OfFile(sources.agent);
  const bundles = await allOf(
    Object.entries(versions).map(async ([version, kubernetes]) => {
      // A guest fetches them in this order, and unpacks one while it fetches the next, so the last are small.
      const early = [
        part([agentHash, stampsOf(['xz'], sources)], (root) => addAgent(root, sources)),
        programs(['node'], sources),
        programs(['kubelet'], kubernetes),
        programs(CONTAINERD, kubernetes, CONTAINERD_DICTIONARY_MIB),
        part(stampsOf([...SYSTEM, XTABLES], sources), (root) => addSystem(root, sources), sources.xz),
      ];
      // The agent needs these only to make the node Ready.
      const late = [
        programs(['kube-proxy'], kubernetes),
        part(stampsOf(VOLUME_PROGRAMS, sources), (root) => addVolumePrograms(root, sources), sources.xz),
        programs(['coredns'], sources),
        part([stampsOf(CNI_PLUGINS, sources), CNI_PLUGIN], (root) => addCni(root, sources), sources.xz),
      ];
      const parts = await allOf([...early, ...late]);
      const folder = await ensure(parts, (draft) => assemble(draft, parts, early.length));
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

async function assemble(folder: string, parts: string[], earlyCount: number): Promise<void> {
  for (const part of parts) await run('cp', ['-aT', '--link', join(part, 'root'), join(folder, 'root')]);
  const archive = join(folder, 'bundle.tgz');
  await writeArchive(
    archive,
    parts.map((part, index) => ({ file: join(part, PART_FILE), late: index >= earlyCount })),
  );
  fs.writeFileSync(join(folder, 'sha256'), await sha256OfFile(archive));
}

/** A guest needs only gzip, because the bundle brings its own `xz`. */
async function addAgent(root: string, sources: BundleSources): Promise<void> {
  await copy(sources.agent, join(root, 'agent.mjs'));
  await addPrograms(root, ['xz'], sources);
}

async function addCni(root: string, sources: BundleSources): Promise<void> {
  for (const name of CNI_PLUGINS) await copy(sources[name], join(root, 'cni', name));
  fs.writeFileSync(join(root, 'cni', CNI_PLUGIN.name), CNI_PLUGIN.script, { mode: 0o755 });
}

async function addPrograms<K extends string>(
  root: string,
  names: readonly K[],
  sources: Record<K, string>,
): Promise<void> {
  for (const name of names) {
    const libraries = await librariesOf(sources[name]);
    if (libraries.size === 0) await copy(sources[name], join(root, 'bin', name));
    else await addWrapped(root, name, sources[name], libraries, { [name]: '' });
  }
}

async function addVolumePrograms(root: string, sources: BundleSources): Promise<void> {
  for (const name of VOLUME_PROGRAMS)
    await addWrapped(root, name, sources[name], await librariesOf(sources[name]), { [name]: '' }, 'volumes');
}

async function addSystem(root: string, sources: BundleSources): Promise<void> {
  await addPrograms(root, SYSTEM, sources);
  const xtables = sources[XTABLES];
  const libraries = await librariesOf(xtables);
  await addWrapped(
    root,
    'xtables',
    xtables,
    libraries,
    Object.fromEntries(IPTABLES.map((name) => [name, name])),
  );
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
async function addWrapped(
  root: string,
  name: string,
  source: string,
  libraries: Map<string, string>,
  commands: Record<string, string>,
  libraryFolder = name,
): Promise<void> {
  await copy(source, join(root, 'libexec', name));
  for (const [library, path] of libraries) await copy(path, join(root, 'lib', libraryFolder, library));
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

async function copy(from: string, to: string): Promise<void> {
  fs.mkdirSync(dirname(to), { recursive: true });
  await fs.promises.writeFile(to, slim(await fs.promises.readFile(from)), {
    mode: fs.statSync(from).mode | 0o200,
  });
}
