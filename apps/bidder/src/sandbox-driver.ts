import { parseCloudConfig, Sandbox } from '@ebbtide/sandbox';
import type { GuestSettings } from './config';
import type { Launcher, LocalLaunch, Site } from './launcher';
import type { Order } from './order';

/** Guests in Linux namespaces, on the host's kernel. */
export class SandboxDriver implements Launcher {
  constructor(
    private readonly settings: GuestSettings,
    private readonly site: Site,
  ) {}

  whyUnsupported({ userData }: Order): string | undefined {
    try {
      parseCloudConfig(userData);
      return undefined;
    } catch (error) {
      return (error as Error).message;
    }
  }

  reserveDisk(id: string, diskMiB: number): Promise<void> {
    return new Sandbox(this.site.guestsDir, id).reserveDisk(diskMiB);
  }

  boot({ id, order, files, bridge, address, notes }: LocalLaunch): Promise<void> {
    const { egress, cacheDir } = this.settings;
    const theirs = parseCloudConfig(order.userData);
    const ours = Object.entries(files).map(([path, content]) => ({ path, content, permissions: '600' }));
    return new Sandbox(this.site.guestsDir, id).boot({
      ...order,
      cloudConfig: { ...theirs, write_files: [...theirs.write_files, ...ours] },
      network: { bridge, address, egress },
      cacheDir,
      notes,
    });
  }
}
