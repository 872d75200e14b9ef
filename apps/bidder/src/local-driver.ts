import { join } from 'node:path';
import { findGuest, findGuests } from '@ebbtide/qemu';
import { missingPackages } from '@ebbtide/sandbox';
import type { HostPort } from '@ebbtide/sockets';
import { ensureQemu } from '@ebbtide/toolchain';
import type { Logger } from 'pino';
import { allocateAddress, type Allocation } from './capacity';
import type { LocalConfig } from './config';
import { DiskReservations } from './disk-reservations';
import type { Driver, GuestStatus, Launch } from './driver';
import type { Launcher } from './launcher';
import type { GuestNetwork } from './network';
import type { Order } from './order';
import { QemuDriver } from './qemu-driver';
import { SandboxDriver } from './sandbox-driver';
import type { Contract } from './store';

/** Runs guests on this machine. It also checks and ends guests that an earlier run booted with another launcher. */
export class LocalDriver implements Driver {
  readonly issuerUrl: string;
  private readonly folder: string;
  private readonly disks: DiskReservations;
  private launcher: Launcher | undefined;

  constructor(
    private readonly config: LocalConfig,
    private readonly network: GuestNetwork,
    private readonly serveTokens: (address: HostPort) => Promise<void>,
    private readonly log: Logger,
  ) {
    this.issuerUrl = `http://${network.issuer.host}:${network.issuer.port}`;
    this.folder = join(config.stateDir, 'guests');
    this.disks = new DiskReservations(this.folder);
  }

  async open(): Promise<void> {
    const { config, network, log } = this;
    await network.open();
    await this.serveTokens(network.issuer);
    log.info({ bridge: network.bridge }, 'Guests reach the bidder over a bridge');
    const site = { guestsDir: this.folder, issuer: network.issuer };
    this.launcher =
      config.driver === 'qemu'
        ? await QemuDriver.open({ settings: config.qemu, site, url: config.url, log })
        : new SandboxDriver(config.sandbox, site);
  }

  whyUnsupported(order: Order): string | undefined {
    return this.openLauncher().whyUnsupported(order);
  }

  allocate(order: Order, contracts: Contract[]): Allocation {
    const held = contracts.map(({ address, size }) => ({ address, ...size }));
    const allocation = allocateAddress(order, held, this.config.capacity, this.network.guestAddresses);
    const full = 'full' in allocation ? allocation.full : this.disks.whyFull(order.diskMiB);
    return full === undefined ? allocation : { full };
  }

  reserve(id: string, { diskMiB }: Order): Promise<string | undefined> {
    return this.disks
      .reserve(diskMiB, () => this.openLauncher().reserveDisk(id, diskMiB))
      .catch((error: Error) => {
        this.log.error({ guest: id, error: error.message }, "A guest's disk could not be reserved");
        return "it could not reserve the guest's disk";
      });
  }

  async boot(launch: Launch): Promise<void> {
    await this.openLauncher().boot({ ...launch, files: await launch.files(), bridge: this.network.bridge });
  }

  status(id: string): GuestStatus {
    const guest = findGuest(this.folder, id);
    return guest.running()
      ? { phase: 'running' }
      : { phase: 'ended', reason: 'vmm_exited', detail: guest.console() };
  }

  end(id: string): Promise<void> {
    return findGuest(this.folder, id).end();
  }

  async close(): Promise<void> {
    await Promise.all(findGuests(this.folder).map((guest) => guest.end()));
    await this.network.close();
  }

  private openLauncher(): Launcher {
    if (!this.launcher) throw new Error('The bidder is still starting.');
    return this.launcher;
  }
}

export async function ensurePrograms(config: LocalConfig): Promise<void> {
  if (config.driver === 'qemu') return ensureQemu();
  const missing = missingPackages(config.sandbox.egress);
  if (missing.length > 0) throw new Error(`Install these packages first: ${missing.join(', ')}.`);
}
