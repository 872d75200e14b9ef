import { dirname, join } from 'node:path';
import { WORKLOAD_DATA, WORKLOAD_FILES, type Hosting } from '@ebbtide/hosting';
import type { Credential } from '@ebbtide/pki';
import {
  containerOf,
  DeploymentRunner,
  librariesOf,
  ProcessRunner,
  type Executable,
  type Pod,
  type Program,
  type ProgramRunner,
} from '@ebbtide/programs';
import type { Cluster, Volume } from '@ebbtide/sdk';
import { SYSTEM_FOLDERS, which } from '@ebbtide/toolchain';
import { SERVER_PORT, volumeFolder } from '@ebbtide/volumes';
import { ControlPlaneSettings } from '../settings';

const name = 'volume-server';
/** The programs that the volume server runs, and the Debian package of each. */
const TOOLS = {
  'qemu-nbd': 'qemu-utils',
  'qemu-img': 'qemu-utils',
  mke2fs: 'e2fsprogs',
  debugfs: 'e2fsprogs',
};
const NODE_FLAGS = ['--max-semi-space-size=2', '--v8-pool-size=1'];

export function serverRunner(
  { runtime, pods, stateDir, bubblewrap }: ControlPlaneSettings,
  hosting: Hosting,
): ProgramRunner {
  if (runtime === 'kubernetes') {
    const container = { name, image: pods.volumes?.image, args: [...NODE_FLAGS, `/app/${name}/main.js`] };
    const podOf = (server: Program): Pod => ({ containers: [containerOf(container, server)] });
    return new DeploymentRunner({ name, pods, podOf, port: SERVER_PORT, causeIn }, hosting);
  }
  let found: Executable | undefined;
  const locate = async (): Promise<Executable> => (found ??= await locateServer());
  const diskOf = (volume: string): string => volumeFolder(stateDir, volume);
  return new ProcessRunner({ name, bubblewrap, locate, diskOf, causeIn }, join(stateDir, 'volume-servers'));
}

export function serverProgram(
  { diskReserve }: ControlPlaneSettings,
  cluster: Cluster,
  { metadata }: Volume,
  tls: Credential & { ca: string },
): Program {
  return {
    cluster,
    // The attachment and size are sent to the running server, so changing them does not restart it during a backup.
    revision: metadata.uid,
    args: [
      `--files=${WORKLOAD_FILES}`,
      `--data=${WORKLOAD_DATA}`,
      ...(diskReserve ? [`--reserve=${diskReserve}`] : []),
    ],
    // mke2fs and debugfs would otherwise try to read the mount table.
    env: { EXT2FS_NO_MTAB_OK: '1', MALLOC_ARENA_MAX: '1' },
    files: { 'ca.crt': tls.ca, 'tls.crt': tls.cert, 'tls.key': tls.key },
    volume: { name: metadata.name, uid: metadata.uid },
  };
}

async function locateServer(): Promise<Executable> {
  const tools = Object.entries(TOOLS).map(([tool, from]) => {
    const path = which(tool, SYSTEM_FOLDERS);
    if (!path)
      throw new Error(`The control-plane service's host has no ${tool}. It is in Debian's package ${from}.`);
    return [`/tools/${tool}`, path] as const;
  });
  const [ofNode, ofTools] = await Promise.all([
    librariesOf(process.execPath),
    librariesOf(...tools.map(([, path]) => path)),
  ]);
  const script = { '/main.mjs': join(import.meta.dirname, `../${name}/main.js`) };
  const folders = new Set(Object.keys({ ...ofNode, ...ofTools }).map(dirname));
  return {
    program: process.execPath,
    mounts: { ...ofNode, ...ofTools, ...Object.fromEntries(tools), ...script },
    args: [...NODE_FLAGS, '/main.mjs'],
    // Node may look for its libraries relative to its executable, which has a different path in the sandbox.
    env: { PATH: '/tools', LD_LIBRARY_PATH: [...folders].join(':') },
  };
}

function causeIn(line: string): string | undefined {
  return /^(bwrap|spawn|\w*Error)\b|error while loading/.test(line) ? line.slice(0, 512) : undefined;
}
