import * as fs from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { allOf } from '@ebbtide/concurrency';
import { lastLines, readState, writeState } from '@ebbtide/files';
import { Daemon, run } from '@ebbtide/processes';
import { GUEST_ENV, started, Uplink, type Guest, type RunningGuest } from '@ebbtide/sandbox';
import { assemble, QEMU } from './machine';
import { seedFiles } from './seed';
import type { Hypervisor, VmSpec } from './spec';
import { LINK, NAT, needsNat, nftablesOf, type Firewall } from './firewall';

type VmRecord = Omit<RunningGuest, 'id' | 'pid'>;

const CONSOLE_LIMIT_BYTES = 4 * 2 ** 20;
/** Prints a line when its network namespace exists, and becomes QEMU when it reads one. */
const LAUNCH = 'echo started && read -r _ && exec "$@" </dev/null >&2';
const NETWORK_CARD = [
  ...['-netdev', 'tap,id=net,ifname=tap0,script=no,downscript=no'],
  ...['-device', `virtio-net-pci,netdev=net,mac=${LINK.mac},romfile=`],
];
/** slirp4netns parses untrusted packets, so it runs sandboxed. */
const NAT_FLAGS = [`--cidr=${NAT.range}`, '--enable-sandbox', '--enable-seccomp'];

/**
 * One guest as a virtual machine. QEMU runs in a network namespace of its own, which routes the guest's packets, holds
 * its firewall, and disappears when QEMU exits. Booting and ending need root.
 */
export class Vm implements Guest {
  private readonly folder: string;
  private readonly recordFile: string;
  private readonly log: string;
  private readonly qemu: Daemon;
  private readonly uplink: Uplink;

  /** The id has 12 hexadecimal digits, and is unique on the machine. */
  constructor(
    guestsDir: string,
    readonly id: string,
  ) {
    this.folder = join(guestsDir, id);
    this.recordFile = join(this.folder, 'vm.json');
    this.log = join(this.folder, 'console.log');
    this.qemu = new Daemon(join(this.folder, 'qemu.pid'));
    this.uplink = new Uplink(this.folder, `vm${id}`);
  }

  /** Whether it was ever booted, and has not been ended. */
  exists(): boolean {
    return fs.existsSync(this.recordFile);
  }

  running(): RunningGuest | undefined {
    const pid = this.qemu.pid();
    const record = readState<VmRecord>(this.recordFile);
    return pid === undefined || !record ? undefined : { id: this.id, pid, ...record };
  }

  console(): string {
    return stripVTControlCharacters(lastLines(this.log, 10)).replaceAll('\r', '');
  }

  /** Resolves once the VM has been started. After a failure, `end` cleans up. */
  async boot(spec: VmSpec, hypervisor: Hypervisor): Promise<void> {
    const { address, cpus, memoryMiB, notes = {}, firewall } = spec;
    const record: VmRecord = { address, cpus, memoryMiB, startedAt: new Date().toISOString(), notes };
    writeState(this.recordFile, record, 0o644);
    fs.writeFileSync(this.log, '', { mode: 0o600 });
    const machine = { ...spec, id: this.id, seed: seedFiles(this.id, spec) };
    const qemu = [
      QEMU,
      ...(await assemble(join(this.folder, 'private'), machine, hypervisor)),
      ...NETWORK_CARD,
    ];
    const args = ['--net', '--ipc', 'sh', '-c', LAUNCH, 'launch', ...qemu];
    const child = this.qemu.start({ program: 'unshare', args, env: GUEST_ENV, log: this.log }, true);
    const pid = await started(child, 'The guest', this.log);

    await this.setFirewall(firewall);
    await allOf([
      this.uplink.plug(pid, spec),
      needsNat(firewall) && this.uplink.startNat(pid, this.log, NAT_FLAGS),
    ]);
    await this.inNamespace(['sh', '-e'], routerScript(address));
    child.stdin?.on('error', () => undefined).end('\n');
    child.stdout?.destroy();
  }

  /** Takes effect at once. A VM that was booted without a NAT can't be given access to anything beyond the bridge. */
  setFirewall(firewall: Firewall): Promise<void> {
    return this.inNamespace(['nft', '-f', '-'], nftablesOf(firewall));
  }

  /** A guest could fill the host's disk through its console. */
  trimConsole(): void {
    if ((fs.statSync(this.log, { throwIfNoEntry: false })?.size ?? 0) > CONSOLE_LIMIT_BYTES)
      fs.writeFileSync(this.log, `${lastLines(this.log, 100)}\n`);
  }

  async end(): Promise<void> {
    await allOf([this.qemu.stop(0), this.uplink.remove()]);
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  /** The namespace is held open and checked first, so that a pid that was reused never leads to the host's. */
  private async inNamespace(command: string[], input: string): Promise<void> {
    const pid = this.qemu.pid();
    const ended = new Error(`The guest ${this.id} is not running.`);
    if (pid === undefined) throw ended;
    const namespace = fs.openSync(`/proc/${pid}/ns/net`, 'r');
    try {
      if (this.qemu.pid() !== pid || fs.fstatSync(namespace).ino === fs.statSync('/proc/self/ns/net').ino)
        throw ended;
      await run('nsenter', [`--net=/proc/${process.pid}/fd/${namespace}`, ...command], { input });
    } finally {
      fs.closeSync(namespace);
    }
  }
}

function routerScript(address: string): string {
  return `[ ! -d /proc/sys/net/ipv6 ] || echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6
ip tuntap add tap0 mode tap
ip address add ${LINK.router}/${LINK.prefix} dev tap0
ip address add ${address}/24 dev eth0
ip link set tap0 up
ip link set eth0 up
echo 1 > /proc/sys/net/ipv4/ip_forward
`;
}
