import { existsSync } from 'node:fs';
import { parseSize } from '@ebbtide/market';
import { missingPackages } from '@ebbtide/sandbox';
import { isListening, isPortFree } from '@ebbtide/sockets';
import { missingForQemu } from '@ebbtide/toolchain';
import { isLocal, type Config } from '../config';
import { measureMachine } from '../machine';

export interface Finding {
  /** A fault would keep the bidder from starting. */
  level: 'ok' | 'note' | 'fault';
  text: string;
}

export interface MachineFacts {
  platform: string;
  arch: string;
  cpus: number;
  memoryMiB: number;
  hasKvm: boolean;
  hasSystemd: boolean;
  /** The packages that the driver lacks, and what the provider must do if the bidder can't install them. */
  missing: { names: string[]; advice: string };
  listener: 'free' | 'taken' | 'foreign' | undefined;
}

const MIB = 2 ** 20;

/** Changes nothing on the machine. */
export async function inspectMachine(config: Config): Promise<MachineFacts> {
  const { cpus, memoryBytes } = measureMachine(config.stateDir);
  return {
    platform: process.platform,
    arch: process.arch,
    cpus,
    memoryMiB: Math.floor(memoryBytes / MIB),
    hasKvm: existsSync('/dev/kvm'),
    hasSystemd: existsSync('/run/systemd/system'),
    missing: missingFor(config),
    listener: config.url === undefined ? undefined : await inspectListener(config.listen),
  };
}

export function checkMachine(config: Config, machine: MachineFacts): Finding[] {
  return CHECKS.flatMap((check) => check(config, machine) || []);
}

const finding =
  (level: Finding['level']) =>
  (text: string): Finding => ({ level, text });
const [ok, note, fault] = [finding('ok'), finding('note'), finding('fault')];

const CHECKS: ((config: Config, machine: MachineFacts) => Finding | false)[] = [
  ({ driver }, { platform, arch, cpus, memoryMiB }) => {
    if (platform !== 'linux') return fault('The bidder runs only on Linux.');
    if (driver === 'qemu' && arch !== 'x64')
      return fault(`The qemu driver needs x86-64, and this is ${arch}.`);
    return ok(`This machine has ${cpus} CPUs and ${memoryMiB}M of memory.`);
  },
  (config, { missing: { names, advice } }) => {
    if (names.length === 0)
      return isLocal(config) && ok(`The programs that the ${config.driver} driver needs are installed.`);
    return advice ? fault(advice) : note(`At its first start, the bidder installs ${names.join(', ')}.`);
  },
  (config, { hasKvm }) => {
    if (config.driver !== 'qemu' || config.qemu.accelerator === 'tcg') return false;
    if (hasKvm) return ok('/dev/kvm exists. The bidder tests it at each start.');
    return config.qemu.accelerator === 'kvm'
      ? fault('--accelerator is kvm, and there is no /dev/kvm.')
      : note('There is no /dev/kvm, so guests will be emulated, which is many times slower.');
  },
  (config) =>
    config.driver === 'qemu' &&
    config.qemu.image !== undefined &&
    !existsSync(config.qemu.image) &&
    fault('The file that --image names does not exist.'),
  ({ driver, capacity: { mem } }, { memoryMiB }) =>
    driver !== 'digitalocean' &&
    mem !== undefined &&
    Number(parseSize(mem)) > memoryMiB &&
    note(`Guests may use ${mem} together, which is more memory than this machine has.`),
  ({ driver }) =>
    driver === 'sandbox' &&
    note('A sandbox guest can take over this machine. Serve only accounts to which you would give root.'),
  (config) =>
    !isLocal(config) &&
    config.digitalocean.vpcUuid === undefined &&
    note("Without --vpc-uuid, tenants' pods can reach your other servers in the region's default VPC."),
  (config) =>
    !isLocal(config) &&
    config.digitalocean.sshKeys.length === 0 &&
    note('Without --ssh-keys, DigitalOcean emails you a root password for each droplet.'),
  ({ listen: { host, port } }, { listener }) => {
    if (listener === 'foreign')
      return fault(`The bidder can't listen on ${host}: it is not an address of this machine.`);
    // On a repeated setup, the program on that port is the bidder itself.
    return listener === 'taken' && note(`Port ${port} is in use. It must be free when the bidder starts.`);
  },
  (_, { hasSystemd }) => !hasSystemd && note('systemd is not running on this machine.'),
];

function missingFor(config: Config): MachineFacts['missing'] {
  if (config.driver === 'qemu') return missingForQemu(config.qemu.image === undefined);
  const names = config.driver === 'sandbox' ? missingPackages(config.sandbox.egress) : [];
  return { names, advice: `Install these packages first: ${names.join(', ')}.` };
}

async function inspectListener({ host, port }: Config['listen']): Promise<MachineFacts['listener']> {
  if (!(await isPortFree(0, host))) return 'foreign';
  return (await isListening({ host, port })) ? 'taken' : 'free';
}
