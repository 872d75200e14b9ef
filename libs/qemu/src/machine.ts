import * as fs from 'node:fs';
import { join } from 'node:path';
import { run } from '@ebbtide/processes';
import { createDisk } from './image';
import { writeSeedDisk } from './seed';
import type { Hypervisor, VmSpec } from './spec';

export const QEMU = 'qemu-system-x86_64';
/** No Linux distribution assigns user ids this high. */
const FIRST_UID = 0x7000_0000;
const PROCESSORS = {
  // No nested virtualization, which would open more of the host's kernel to the guest.
  kvm: ['-accel', 'kvm', '-cpu', 'host,vmx=off,svm=off'],
  // The cache of translated code would grow to 1 GiB, and the two features are slow to emulate.
  tcg: ['-accel', 'tcg,tb-size=256', '-cpu', 'max,erms=off,la57=off'],
};

export interface Machine extends Pick<VmSpec, 'cpus' | 'memoryMiB' | 'diskMiB' | 'cacheDisk'> {
  /** 12 hexadecimal digits. */
  id: string;
  seed: Record<string, string>;
  /** An allocated file that becomes the disk. */
  reservedDisk?: string;
}

export async function qemuVersion(): Promise<number> {
  return Number(/version (\d+)/.exec(await run(QEMU, ['--version']))?.[1]);
}

/** Makes a machine's disks in a new folder that only root can read, and returns QEMU's arguments for it. */
export async function assemble(folder: string, machine: Machine, hypervisor: Hypervisor): Promise<string[]> {
  const [disk, jail] = [join(folder, 'disk.qcow2'), join(folder, 'empty')];
  fs.mkdirSync(folder, { mode: 0o700 });
  fs.mkdirSync(jail);
  await createDisk(disk, hypervisor.image, machine.diskMiB, machine.reservedDisk);
  const seed = await writeSeedDisk(folder, machine.seed);
  return qemuArguments(machine, hypervisor, { disk, seed, jail });
}

/** The console is QEMU's standard output. There is no network card, and no monitor. */
export function qemuArguments(
  { id, cpus, memoryMiB, cacheDisk }: Omit<Machine, 'seed' | 'diskMiB'>,
  { accelerator, version }: Omit<Hypervisor, 'image'>,
  { disk, seed, jail }: Record<'disk' | 'seed' | 'jail', string>,
): string[] {
  const escaped = (path: string): string => path.replaceAll(',', ',,');
  const drive = (name: string, path: string, options: string, more = ''): string[] => [
    ...['-drive', `if=none,id=${name},file=${escaped(path)},${options}`],
    ...['-device', `virtio-blk-pci,drive=${name}${more}`],
  ];
  // Once its files are open, QEMU switches to a user of its own in an empty chroot, which is all that an escaping guest
  // would reach.
  const uid = FIRST_UID + parseInt(id.slice(0, 6), 16);
  const [user, chroot] = [`${uid}:${uid}`, `chroot=${escaped(jail)}`];
  const before10 = ['-runas', user, ...(version >= 9 ? ['-run-with', chroot] : ['-chroot', jail])];
  const confinement = version >= 10 ? ['-run-with', `user=${user},${chroot}`] : before10;
  return [
    ...['-name', `guest-${id}`, '-nodefaults', '-no-user-config', '-machine', 'q35'],
    ...PROCESSORS[accelerator],
    ...['-smp', `${cpus},sockets=1,cores=${cpus},threads=1`, '-m', `${memoryMiB}M`],
    // The boot loaders of some cloud images hang without a screen.
    ...['-display', 'none', '-vga', 'std', '-serial', 'stdio', '-device', 'virtio-rng-pci'],
    // A discard would give reserved space back to the host.
    ...drive('root', disk, 'format=qcow2,discard=ignore', ',bootindex=0'),
    ...drive('seed', seed, 'format=raw,readonly=on'),
    ...(cacheDisk ? drive('cache', cacheDisk, 'format=raw,readonly=on') : []),
    ...['-sandbox', 'on,obsolete=deny,spawn=deny,resourcecontrol=deny'],
    ...confinement,
  ];
}
