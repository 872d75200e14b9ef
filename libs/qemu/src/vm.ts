import * as fs from 'node:fs';
import { join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { lastLines } from '@ebbtide/files';
import { run } from '@ebbtide/processes';
import { Guest } from '@ebbtide/sandbox';
import { assemble, QEMU } from './machine';
import { seedFiles } from './seed';
import type { Hypervisor, VmSpec } from './spec';
import { LINK, NAT, needsNat, nftablesOf, type Firewall } from './firewall';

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
 * its firewall, and disappears when QEMU exits.
 */
export class Vm extends Guest {
  constructor(guestsDir: string, id: string) {
    super(guestsDir, id, { recordFile: 'vm.json', pidFile: 'qemu.pid', link: `vm${id}` });
  }

  /** qcow2's tables take about 0.02% of the disk that they describe. */
  override reserveDisk(diskMiB: number): Promise<void> {
    return super.reserveDisk(diskMiB + Math.ceil(diskMiB / 1_000) + 1);
  }

  /** Resolves once the VM has been started. After a failure, `end` cleans up. */
  async boot(spec: VmSpec, hypervisor: Hypervisor): Promise<void> {
    const { address, firewall } = spec;
    this.writeRecord(spec, { address });
    fs.writeFileSync(this.log, '', { mode: 0o600 });
    const reservedDisk = fs.existsSync(this.reservedDisk) ? this.reservedDisk : undefined;
    const machine = { ...spec, id: this.id, reservedDisk, seed: seedFiles(this.id, spec) };
    const qemuArgs = await assemble(join(this.folder, 'private'), machine, hypervisor);
    const args = ['--net', '--ipc', 'sh', '-c', LAUNCH, 'launch', QEMU, ...qemuArgs, ...NETWORK_CARD];
    await this.launch('unshare', args, async (pid) => {
      await this.setFirewall(firewall);
      await allOf([
        this.uplink.plug(pid, spec),
        needsNat(firewall) && this.uplink.startNat(pid, this.log, NAT_FLAGS),
      ]);
      await this.inNamespace(['sh', '-e'], routerScript(address));
    });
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

  /** The namespace is held open and checked first, so that a pid that was reused never leads to the host's. */
  private async inNamespace(command: string[], input: string): Promise<void> {
    const pid = this.daemon.pid();
    const ended = new Error(`The guest ${this.id} is not running.`);
    if (pid === undefined) throw ended;
    await using namespace = await fs.promises.open(`/proc/${pid}/ns/net`);
    if (this.daemon.pid() !== pid || fs.fstatSync(namespace.fd).ino === fs.statSync('/proc/self/ns/net').ino)
      throw ended;
    await run('nsenter', [`--net=/proc/${process.pid}/fd/${namespace.fd}`, ...command], { input });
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
