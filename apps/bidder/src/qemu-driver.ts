import { isIPv4 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { allOf } from '@ebbtide/concurrency';
import {
  ensureDebianImage,
  findGuests,
  hostRanges,
  inspectImage,
  kvmFault,
  makeCacheDisk,
  qemuVersion,
  Vm,
  type Accelerator,
  type Firewall,
  type Hypervisor,
} from '@ebbtide/qemu';
import type { Logger } from 'pino';
import type { QemuSettings } from './config';
import type { Launcher, LocalLaunch, Site } from './launcher';
import type { Order } from './order';

/** The least memory with which the default image is known to boot. */
const SMALLEST_MEMORY_MIB = 256;
const RECONCILE_INTERVAL_MS = 5_000;

interface Parts {
  settings: QemuSettings;
  site: Site;
  /** The bidder's URL. It may have a public address that a router forwards to this machine. */
  url?: string;
  log: Logger;
}

/** Runs guests as virtual machines, each behind its own firewall. */
export class QemuDriver implements Launcher {
  /** By guest id: the firewall settings that were last applied, as JSON. */
  private firewalls = new Map<string, string>();

  private constructor(
    private readonly parts: Parts,
    private readonly hypervisor: Hypervisor,
    private readonly cacheDisk?: string,
  ) {}

  /** Also starts keeping the running guests' firewalls up to date with the settings and the host's addresses. */
  static async open(parts: Parts): Promise<QemuDriver> {
    const { settings, site, log } = parts;
    const image = await inspectImage(settings.image ?? (await ensureDebianImage()));
    const cacheDisk = settings.cacheDir && (await makeCacheDisk(settings.cacheDir, site.guestsDir));
    const host = { image, version: await qemuVersion() };
    const accelerator = await chooseAccelerator(
      settings.accelerator,
      () => kvmFault(site.guestsDir, host),
      log,
    );
    log.info({ image: image.path, accelerator }, 'Guests are virtual machines');
    const driver = new QemuDriver(parts, { ...host, accelerator }, cacheDisk);
    void driver.reconcileForever();
    return driver;
  }

  whyUnsupported(order: Order): string | undefined {
    return whyTooSmall(order, this.hypervisor.image.sizeMiB);
  }

  reserveDisk(id: string, diskMiB: number): Promise<void> {
    return new Vm(this.parts.site.guestsDir, id).reserveDisk(diskMiB);
  }

  async boot({ id, order, ...launch }: LocalLaunch): Promise<void> {
    const spec = { ...order, ...launch, cacheDisk: this.cacheDisk, firewall: await this.firewall() };
    await new Vm(this.parts.site.guestsDir, id).boot(spec, this.hypervisor);
    // The boot may have overwritten newer firewall rules with older ones, so have them applied again.
    this.firewalls.delete(id);
  }

  private async firewall(): Promise<Firewall> {
    const { settings, site, url } = this.parts;
    const { egress, reachable, blocked, nameservers } = settings;
    const { host, port } = site.issuer;
    const closed = [
      ...blocked,
      ...[URL.parse(url ?? '')?.hostname ?? ''].filter((name) => isIPv4(name)),
      ...(await hostRanges()),
    ];
    return { egress, host, open: [`${host}:${port}`, ...reachable], closed, nameservers };
  }

  private async reconcileForever(): Promise<never> {
    for (;;) {
      await this.reconcile().catch((error: Error) =>
        this.parts.log.warn(
          { error: error.message },
          "Updating the guests' firewalls failed and will be retried",
        ),
      );
      await sleep(RECONCILE_INTERVAL_MS, undefined, { ref: false });
    }
  }

  private async reconcile(): Promise<void> {
    const vms = findGuests(this.parts.site.guestsDir)
      .filter((guest) => guest instanceof Vm)
      .filter((vm) => vm.running());
    const known = this.firewalls;
    this.firewalls = new Map();
    if (vms.length === 0) return;
    const firewall = await this.firewall();
    const text = JSON.stringify(firewall);
    await allOf(
      vms.map(async (vm) => {
        if (known.get(vm.id) !== text) await vm.setFirewall(firewall);
        this.firewalls.set(vm.id, text);
        vm.trimConsole();
      }),
    );
  }
}

export function whyTooSmall(
  { memoryMiB, diskMiB }: Pick<Order, 'memoryMiB' | 'diskMiB'>,
  imageMiB: number,
): string | undefined {
  if (memoryMiB < SMALLEST_MEMORY_MIB) return `mem must be at least ${SMALLEST_MEMORY_MIB}M`;
  return diskMiB < imageMiB ? `disk must be at least ${imageMiB}M, the size of the image` : undefined;
}

export async function chooseAccelerator(
  asked: QemuSettings['accelerator'],
  probe: () => Promise<string | undefined>,
  log: Pick<Logger, 'warn'>,
): Promise<Accelerator> {
  if (asked === 'tcg') return asked;
  const fault = await probe();
  if (fault === undefined) return 'kvm';
  if (asked === 'kvm') throw new Error(`KVM was asked for, and does not work here: ${fault}.`);
  log.warn({ reason: fault }, 'KVM does not work here, so guests are emulated, which is many times slower');
  return 'tcg';
}
