import * as fs from 'node:fs';
import { totalmem } from 'node:os';
import { dirname } from 'node:path';
import { readIfPresent } from '@ebbtide/files';
import { cacheDir, isRoot, missingForStack, which } from '@ebbtide/toolchain';
import { finding, type Finding } from './finding';
import { checkStack } from './stack';

const GIB = 2 ** 30;
const LEAST_GIB = { memory: 3, disk: 5 };

/** Checks whether this machine can run the local stack. */
export function checkMachine(): Finding[] {
  const isLinux = process.platform === 'linux';
  const system = finding(
    'System',
    `${process.platform} on ${process.arch}, Node ${process.versions.node}`,
    (!isLinux || process.arch !== 'x64') &&
      'The local stack needs Linux on x86-64: use such a VM. The client commands work here, after `ebb login`.',
  );
  if (!isLinux) return [system];
  const hasRoot = isRoot() || which('sudo') !== undefined;
  const hasTun = fs.existsSync('/dev/net/tun');
  const hasCgroups = / cgroup2? /.test(readIfPresent('/proc/mounts') ?? '');
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity) / GIB;
  return [
    system,
    finding(
      'Root',
      isRoot() ? 'You are root' : hasRoot ? 'Through sudo' : 'There is no sudo',
      !hasRoot && 'Guests are booted as root. Install sudo, or run `ebb local up` as root.',
    ),
    finding(
      'TUN device',
      `/dev/net/tun is ${hasTun ? 'there' : 'missing'}`,
      !hasTun && 'Run `sudo modprobe tun`. Start a container with `--privileged`.',
    ),
    finding(
      'Cgroups',
      hasCgroups ? 'Mounted' : 'None is mounted',
      !hasCgroups && 'Run `sudo mount -t cgroup2 none /sys/fs/cgroup`.',
    ),
    finding(
      'Memory',
      `${memory.toFixed(1)} GiB`,
      memory < LEAST_GIB.memory &&
        `Give the machine ${LEAST_GIB.memory} GiB or more, or keep to one cluster.`,
      'note',
    ),
    checkCache(),
    checkPrograms(),
    ...checkStack(),
  ];
}

function checkCache(): Finding {
  const elsewhere = 'set EBB_CACHE_DIR to another folder';
  let folder = cacheDir();
  while (!fs.existsSync(folder)) folder = dirname(folder);
  try {
    fs.accessSync(`${folder}/.`, fs.constants.W_OK);
  } catch {
    return finding(
      'Cache',
      `${folder} is not a folder that you can write to`,
      `Change its owner, or ${elsewhere}.`,
    );
  }
  const { bavail, bsize } = fs.statfsSync(folder);
  const free = (bavail * bsize) / GIB;
  return finding(
    'Cache',
    `${cacheDir()}, with ${free.toFixed(1)} GiB free`,
    free < LEAST_GIB.disk && `Free ${LEAST_GIB.disk} GiB for programs and guests, or ${elsewhere}.`,
    'note',
  );
}

function checkPrograms(): Finding {
  const { names, advice } = missingForStack();
  if (names.length === 0) return finding('Programs', 'All the programs that the stack runs are installed');
  const found = `Missing: ${names.join(', ')}`;
  return finding('Programs', found, advice || '`ebb local up` installs them.', advice ? 'fault' : 'note');
}
