// A mirror of the makers' downloads that is packed from this machine's programs, for tests that can't reach the makers.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import {
  checksumOf,
  defaultMinor,
  ensurePackages,
  ensureStackPrograms,
  minorsOf,
  mirrorPath,
  outputOf,
  releaseOf,
  runVisibly,
  thisPlatform,
  versionIn,
} from '../../libs/toolchain/src/index.js';

/** @import { ProgramName, Release, StackPrograms } from '../../libs/toolchain/src/index.js' */

/**
 * For each download: the arguments that make its first program print its version, and its programs.
 * @type {[ProgramName, string, (keyof StackPrograms | 'node')[]][]}
 */
const CONTENTS = [
  [
    'kubernetes',
    '--version',
    ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy', 'kubectl'],
  ],
  ['containerd', '-v', ['containerd', 'containerd-shim-runc-v2', 'ctr']],
  ['runc', '--version', ['runc']],
  ['cni-plugins', '--version', ['ptp', 'host-local', 'loopback', 'portmap']],
  ['coredns', '-version', ['coredns']],
  ['node', '--version', ['node']],
  ['etcd', '--version', ['etcd', 'etcdctl']],
  ['nats', '--version', ['nats-server']],
  ['vault', 'version', ['vault']],
  ['helm', 'version', ['helm']],
];

/**
 * Packs each download with the name and the layout that the catalogue gives it.
 * @param {string} folder
 * @returns {Promise<object>} the changes to the catalogue that describe them, for `EBB_CATALOGUE`
 */
export async function packMirror(folder) {
  const paths = { ...(await ensureStackPrograms()), node: process.execPath };
  /** @type {Record<string, {version: string, checksums: object}>} */
  const packed = {};
  for (const [name, flag, names] of CONTENTS) {
    const programs = names.map((each) => /** @type {const} */ ([each, fs.realpathSync(paths[each])]));
    const version = versionIn(outputOf(String(programs[0]?.[1]), [flag])) ?? '0.0.0';
    const release = releaseOf(name, { version });
    const file = join(folder, mirrorPath(release.url));
    fs.mkdirSync(dirname(file), { recursive: true });
    await pack(release, Object.fromEntries(programs), file);
    packed[name] = {
      version,
      checksums: { [version]: { [thisPlatform()]: await checksumOf(file, 'sha256') } },
    };
  }
  const minor = { version: packed['kubernetes']?.version, containerd: packed['containerd']?.version };
  const minors = minorsOf().map((each) => [each, each === defaultMinor() ? minor : null]);
  return { minors: Object.fromEntries(minors), programs: packed };
}

/**
 * @param {Release} release
 * @param {Record<string, string>} programs
 * @param {string} file
 */
async function pack({ name, folder }, programs, file) {
  if (folder === undefined) return fs.copyFileSync(String(programs[name]), file);
  using stage = fs.mkdtempDisposableSync(`${file}-`);
  fs.mkdirSync(join(stage.path, folder), { recursive: true });
  for (const [program, path] of Object.entries(programs))
    fs.copyFileSync(path, join(stage.path, folder, program));
  if (name === 'node') addRestOfNode(join(stage.path, folder, '..'));
  const entries = fs.readdirSync(stage.path);
  fs.rmSync(file, { force: true });
  if (file.endsWith('.zip')) {
    const { zip = '' } = await ensurePackages([{ source: 'debian', name: 'zip', programs: ['zip'] }]);
    return await runVisibly(zip, ['-q0r', file, ...entries], { cwd: stage.path });
  }
  const tar = spawn('tar', ['-c', ...entries], { cwd: stage.path, stdio: ['ignore', 'pipe', 'inherit'] });
  const [[status]] = await Promise.all([
    once(tar, 'exit'),
    pipeline(tar.stdout, createGzip({ level: 0, chunkSize: 2 ** 20 }), fs.createWriteStream(file)),
  ]);
  if (status !== 0) throw new Error(`${name} could not be packed, for the reason above.`);
}

/**
 * Adds npm, the headers, and the libraries that this Node has beside it.
 * @param {string} to
 */
function addRestOfNode(to) {
  const prefix = dirname(dirname(process.execPath));
  for (const path of ['bin/npm', 'bin/npx', 'lib/node_modules/npm', 'include'])
    fs.cpSync(join(prefix, path), join(to, path), { recursive: true, verbatimSymlinks: true });
  for (const library of outputOf('ldd', [process.execPath]).match(/\/\S+(?= \(0x)/g) ?? [])
    if (library.startsWith(`${prefix}/bin/`)) fs.copyFileSync(library, join(to, 'lib', basename(library)));
}

/**
 * Serves a folder on loopback.
 * @param {string} folder
 */
export async function serveMirror(folder) {
  /** @type {Set<string>} */
  const served = new Set();
  const server = createServer(({ url = '' }, response) => {
    const file = join(folder, new URL(url, 'http://mirror').pathname);
    if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) return void response.writeHead(404).end();
    pipeline(fs.createReadStream(file, { highWaterMark: 2 ** 20 }), response).then(
      () => served.add(file),
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  return {
    url: `http://127.0.0.1:${port}`,
    isAllServed: () => served.size === CONTENTS.length,
    close: () => server.close(),
  };
}
