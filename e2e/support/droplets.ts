import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Droplet, Hypervisor } from '@ebbtide/local-cloud';
import { GUESTS_PER_BIDDER } from '@ebbtide/local-stack';
import { parseCloudConfig, Sandbox, type GuestSpec } from '@ebbtide/sandbox';
import { ROOT, sh } from './shell';
import type { Stack } from './stack';

/** Past the addresses of the stack's own bidders. */
const FIRST_HOST = 2 + 7 * GUESTS_PER_BIDDER;

/** Boots each droplet from its user data alone, as a sandbox on the stack's bridge, with no way out. */
export class SandboxDroplets implements Hypervisor {
  private readonly prefix = randomBytes(4).toString('hex');
  private readonly folder;
  private readonly program;

  private constructor(private readonly stack: Stack) {
    this.folder = join(stack.dir, 'droplets');
    this.program = join(stack.dir, 'droplet-program.mjs');
  }

  static async create(stack: Stack) {
    const droplets = new SandboxDroplets(stack);
    const flags = ['--bundle', '--platform=node', '--format=esm', `--outfile=${droplets.program}`];
    await sh(join(ROOT, 'node_modules/.bin/esbuild'), [
      join(ROOT, 'e2e/market/droplet-program.ts'),
      ...flags,
    ]);
    return droplets;
  }

  async boot(droplet: Droplet) {
    const { folder, network } = this.stack;
    const { id, size, userData } = droplet;
    const address = network.bridgeAddress.replace(/\d+$/, String(FIRST_HOST + (id % GUESTS_PER_BIDDER)));
    await this.run(droplet, {
      cpus: size.vcpus,
      memoryMiB: size.memory,
      diskMiB: size.disk * 1_024,
      cloudConfig: parseCloudConfig(userData),
      network: { bridge: folder.bridge, address, egress: false },
      // In place of the registry from which a real droplet would pull its pods' images.
      cacheDir: folder.run('guest-cache'),
    });
    return address;
  }

  end(droplet: Droplet) {
    return this.run(droplet);
  }

  running() {
    return Sandbox.all(this.folder).flatMap((guest) => guest.running() ?? []);
  }

  private async run({ id }: Droplet, spec?: GuestSpec) {
    const input = JSON.stringify({ folder: this.folder, id: `${this.prefix}${id}`, spec });
    await (process.getuid?.() === 0
      ? sh(process.execPath, [this.program], { input })
      : sh('sudo', ['--', process.execPath, this.program], { input }));
  }
}
