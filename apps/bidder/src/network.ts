import { createHash } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { run } from '@ebbtide/processes';
import { createBridge, deleteLink, linkExists } from '@ebbtide/sandbox';
import type { HostPort } from '@ebbtide/sockets';
import { guestSettingsOf, type LocalConfig } from './config';

const SUBNETS = 256;

/** The bridge on which guests reach the bidder: the one that the provider named, or else one of its own. */
export class GuestNetwork {
  readonly bridge: string;
  /** Where guests ask for their tokens. */
  readonly issuer: HostPort;
  readonly guestAddresses: string[];

  private constructor(
    private readonly config: LocalConfig,
    hostAddress: string,
  ) {
    const { listen, stateDir } = config;
    const { bridge, guestHosts } = guestSettingsOf(config);
    const { first, last } = guestHosts;
    this.bridge = bridge ?? ownBridge(stateDir);
    // A listener on all addresses already holds its port on the bridge, so the token issuer uses the next port.
    const isTaken = ['0.0.0.0', '::', hostAddress].includes(listen.host);
    this.issuer = { host: hostAddress, port: isTaken ? (listen.port % 65_535) + 1 : listen.port };
    this.guestAddresses = Array.from({ length: last - first + 1 }, (_, index) =>
      hostAddress.replace(/\d+$/, String(first + index)),
    ).filter((address) => address !== hostAddress);
  }

  /** Chooses the bridge and its addresses, without changing anything on the machine. */
  static async plan(config: LocalConfig): Promise<GuestNetwork> {
    const own = ownBridge(config.stateDir);
    return new GuestNetwork(
      config,
      guestSettingsOf(config).hostAddress ?? (await addressesOf(own))[0] ?? (await freeHostAddress(own)),
    );
  }

  /** Creates the bridge. An existing bridge is left unchanged, because guests may be attached to it. */
  async open(): Promise<void> {
    const { bridge, issuer } = this;
    const addresses = await addressesOf(bridge);
    if (addresses.includes(issuer.host)) return;
    if (guestSettingsOf(this.config).bridge)
      throw new Error(`There is no bridge ${bridge} with the address ${issuer.host}.`);
    if (addresses[0])
      throw new Error(
        `Its bridge has the address ${addresses[0]}. To change that, run \`ebb bidder stop\` first.`,
      );
    if (await isRouted(issuer.host))
      throw new Error(`The /24 of the host address ${issuer.host} is in use on this machine.`);
    await createBridge(bridge, issuer.host);
  }

  /** Deletes the bridge that the bidder created. A bridge that was named in the settings is left alone. */
  close(): Promise<void> {
    return deleteLink(ownBridge(this.config.stateDir));
  }
}

/** Named after the state folder, so that one bidder never removes another's. */
function ownBridge(stateDir: string): string {
  return `bid${createHash('sha256').update(realpathSync(stateDir)).digest('hex').slice(0, 10)}`;
}

async function addressesOf(link: string): Promise<string[]> {
  if (!linkExists(link)) return [];
  const shown = await run('ip', ['-4', '-oneline', 'address', 'show', 'dev', link]);
  return shown.match(/(?<=inet )[\d.]+/g) ?? [];
}

/** The search starts at a subnet derived from the bridge's name, so that bidders that start together rarely collide. */
async function freeHostAddress(bridge: string): Promise<string> {
  const start = parseInt(bridge.slice(-2), 16);
  for (let step = 0; step < SUBNETS; step++) {
    const address = `10.214.${(start + step) % SUBNETS}.1`;
    if (!(await isRouted(address))) return address;
  }
  throw new Error('No /24 of 10.214.0.0/16 is free for the guests. Name another with --host-address.');
}

/** Whether any route but the default one leads into the address's /24. */
async function isRouted(address: string): Promise<boolean> {
  const subnet = address.replace(/\d+$/, '0/24');
  const shown = await Promise.all(
    ['root', 'match'].map((how) =>
      run('ip', ['-4', '-oneline', 'route', 'show', 'table', 'all', how, subnet]),
    ),
  );
  // A VPN often takes over the default route as two halves.
  return shown
    .join('')
    .split('\n')
    .some((route) => route !== '' && !/\bdefault\b|^\S+\/1 /.test(route));
}
