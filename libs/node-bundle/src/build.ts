import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { listFolder, run, sha256OfFile } from '@ebbtide/host';
import { REPRODUCIBLE_TAR, writeBusyboxImage } from './images';
import { PAUSE_IMAGE } from './layout';

const PROGRAMS = [
  'node',
  'containerd',
  'containerd-shim-runc-v2',
  'ctr',
  'runc',
  'kubelet',
  'kube-proxy',
  'busybox',
] as const;
const CNI_PLUGINS = ['ptp', 'host-local', 'loopback', 'portmap'] as const;
const IPTABLES = ['iptables', 'ip6tables'].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
/** Every guest has its own C library, which must match its loader. */
const C_LIBRARY = /^(libc|libm|libdl|libpthread|librt|libresolv|libutil)\.so/;
/** Raise it when the same sources would give another bundle. */
const LAYOUT_VERSION = 1;
const UNUSED_LIMIT_MS = 7 * 86_400_000;

/** The path of each part on this machine. */
export type BundleSources = Record<
  (typeof PROGRAMS)[number] | (typeof CNI_PLUGINS)[number] | 'xtables-nft-multi' | 'agent',
  string
>;

export interface Bundle {
  archive: string;
  sha256: string;
  /** The archive's content. */
  unpacked: string;
}

/** The bundle for these sources, from the cache folder if it was built before. */
export async function ensureBundle(
  cacheDir: string,
  sources: BundleSources,
  onBuild: () => void,
): Promise<Bundle> {
  const folder = join(cacheDir, await keyOf(sources));
  if (!fs.existsSync(folder)) {
    onBuild();
    fs.mkdirSync(cacheDir, { recursive: true });
    const draft = fs.mkdtempSync(`${folder}-`);
    try {
      await build(draft, sources);
      // Another stack may have finished the same bundle meanwhile.
      if (!fs.existsSync(folder)) fs.renameSync(draft, folder);
    } finally {
      fs.rmSync(draft, { recursive: true, force: true });
    }
  }
  fs.utimesSync(folder, new Date(), new Date());
  for (const other of listFolder(cacheDir).map((name) => join(cacheDir, name))) {
    const used = fs.statSync(other, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - used > UNUSED_LIMIT_MS) fs.rmSync(other, { recursive: true, force: true });
  }
  return {
    archive: join(folder, 'bundle.tgz'),
    sha256: fs.readFileSync(join(folder, 'sha256'), 'utf8'),
    unpacked: join(folder, 'root'),
  };
}

async function keyOf(sources: BundleSources): Promise<string> {
  const stamps = [...PROGRAMS, ...CNI_PLUGINS, 'xtables-nft-multi' as const].map((name) => {
    const { size, mtimeMs } = fs.statSync(sources[name]);
    return [name, size, mtimeMs];
  });
  const inputs = JSON.stringify([LAYOUT_VERSION, stamps, await sha256OfFile(sources.agent)]);
  return createHash('sha256').update(inputs).digest('hex').slice(0, 16);
}

async function build(folder: string, sources: BundleSources): Promise<void> {
  const root = join(folder, 'root');
  copy(sources.agent, join(root, 'agent.mjs'));
  for (const name of CNI_PLUGINS) copy(sources[name], join(root, 'cni', name));
  for (const name of PROGRAMS) {
    const libraries = await librariesOf(sources[name]);
    if (libraries.size === 0) copy(sources[name], join(root, 'bin', name));
    else addWrapped(root, name, sources[name], libraries, { [name]: '' });
  }
  const libraries = await librariesOf(sources['xtables-nft-multi']);
  addWrapped(
    root,
    'xtables',
    sources['xtables-nft-multi'],
    libraries,
    Object.fromEntries(IPTABLES.map((name) => [name, name])),
  );
  const [, libxtables = ''] = [...libraries].find(([name]) => name.startsWith('libxtables.')) ?? [];
  fs.cpSync(join(dirname(libxtables), 'xtables'), join(root, 'lib/xtables'), {
    recursive: true,
    verbatimSymlinks: true,
  });
  // Waiting reaps the orphans of a pod that shares its process namespace.
  const command = ['/bin/sh', '-c', 'trap exit TERM INT; while :; do sleep 86400 & wait; done'];
  await writeBusyboxImage(join(root, 'images/pause.tar'), sources.busybox, { name: PAUSE_IMAGE, command });

  const archive = join(folder, 'bundle.tgz');
  await run('tar', [...REPRODUCIBLE_TAR, '--use-compress-program=gzip -1n', '-C', root, '-cf', archive, '.']);
  fs.writeFileSync(join(folder, 'sha256'), await sha256OfFile(archive));
}

/** Adds a program with its own libraries, and a script in `bin/` for each name under which it is called. */
function addWrapped(
  root: string,
  name: string,
  source: string,
  libraries: Map<string, string>,
  commands: Record<string, string>,
): void {
  copy(source, join(root, 'libexec', name));
  for (const [library, path] of libraries) copy(path, join(root, 'lib', name, library));
  for (const [command, firstArgument] of Object.entries(commands)) {
    const script = `#!/bin/sh
root=\${0%/bin/*}
LD_LIBRARY_PATH=$root/lib/${name} XTABLES_LIBDIR=$root/lib/xtables exec $root/libexec/${name} ${firstArgument} "$@"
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
