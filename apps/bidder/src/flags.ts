import { resolve } from 'node:path';
import { DEFAULTS } from './config';

export interface Flag {
  /** The setting that it overrides, as a path in the file. `*` stands for a local driver's section. */
  field: string;
  /** The placeholder for its value in the help. A flag with none sets its setting to false. */
  value?: string;
  help: string;
  /** Converts the values that the flag was given. The settings schema validates the result. */
  read(texts: string[]): unknown;
}

/** The placeholder decides how a value is read. A list takes every use of its flag, and any other flag the last. */
function flag(field: string, value: string | undefined, help: string): Flag {
  const read = (texts: string[]): unknown => {
    if (value === undefined) return false;
    if (value.endsWith(',...')) return texts.flatMap((text) => text.split(/[\s,]+/)).filter(Boolean);
    const last = texts.at(-1) ?? '';
    return last && ['FILE', 'FOLDER'].includes(value) ? resolve(last) : last;
  };
  return { field, value, help, read };
}

export const FLAGS = new Map(
  Object.entries({
    account: flag('account.did', 'DID', "the bidder's atproto account"),
    'password-file': flag('account.appPasswordFile', 'FILE', 'holds an app password of that account'),
    url: flag('url', 'URL', 'where requesters call the bidder (default: it takes no calls)'),
    stream: flag('stream', 'URL', "without --url: a Jetstream or relay (default: each account's PDS)"),
    serve: flag('serves', 'DID,...', 'the accounts that may rent'),
    'serve-agents-of': flag('servesAgentsOf', 'DID,...', 'operators whose tenants (their agents) may rent'),
    driver: flag('driver', 'NAME', 'qemu for VMs (default), digitalocean, or sandbox (root on this kernel)'),
    'max-guests': flag(
      'capacity.guests',
      'COUNT',
      `how many guests may run at once (default: ${DEFAULTS.guests})`,
    ),
    'total-cpus': flag('capacity.cpus', 'COUNT', 'the CPUs of all guests together (default: no limit)'),
    'total-mem': flag('capacity.mem', 'SIZE', 'the memory of all guests together (default: no limit)'),
    'guest-cpus': flag('largestGuest.cpus', 'COUNT', "the most CPUs for one guest (default: the machine's)"),
    'guest-mem': flag(
      'largestGuest.mem',
      'SIZE',
      "the most memory for one guest (default: 3/4 of the machine's)",
    ),
    'guest-disk': flag(
      'largestGuest.disk',
      'SIZE',
      "the largest disk (default: the size of the state folder's)",
    ),
    lifetime: flag(
      'lifetime',
      'DURATION',
      `the longest that a guest may run (default: ${DEFAULTS.lifetime})`,
    ),
    'listen-host': flag(
      'listen.host',
      'ADDRESS',
      'default: every address, or loopback if the URL is https or local',
    ),
    'listen-port': flag(
      'listen.port',
      'PORT',
      `default: the URL's, or ${DEFAULTS.portBehindProxy} if it is https`,
    ),
    'state-dir': flag('stateDir', 'FOLDER', `keys, contracts and guests (default: ${DEFAULTS.stateDir})`),
    'plc-url': flag('plcUrl', 'URL', `the PLC directory (default: ${DEFAULTS.plcUrl})`),
    'allow-range': flag(
      'allowedRanges',
      'CIDR,...',
      'private ranges that the bidder may call (default: none)',
    ),
    bridge: flag('*.bridge', 'NAME', 'an existing bridge for the guests (default: it makes one)'),
    'host-address': flag('*.hostAddress', 'ADDRESS', "the bridge's address (default: a free 10.214.x.1)"),
    'cache-dir': flag(
      '*.cacheDir',
      'FOLDER',
      'guests see it read-only at /var/cache/provider (a VM: its images)',
    ),
    'no-egress': flag('*.egress', undefined, 'give guests no access to the internet'),
    image: flag('qemu.image', 'FILE', 'qemu: a cloud image, qcow2 or raw (default: it makes a Debian one)'),
    accelerator: flag(
      'qemu.accelerator',
      'NAME',
      'qemu: kvm, tcg (emulation), or auto (default), which tries KVM',
    ),
    reachable: flag(
      'qemu.reachable',
      'RANGE[:PORT],...',
      'qemu: what guests may call on this machine or its LAN',
    ),
    blocked: flag('qemu.blocked', 'RANGE,...', 'qemu: public addresses that guests may not call'),
    nameservers: flag('qemu.nameservers', 'IP,...', "qemu: the guests' resolvers (default: this machine's)"),
    'token-file': flag('digitalocean.tokenFile', 'FILE', 'digitalocean: holds the API token'),
    region: flag('digitalocean.region', 'SLUG', 'digitalocean: where droplets run, such as fra1'),
    'max-droplets': flag('digitalocean.maxDroplets', 'COUNT', 'digitalocean: the most droplets at once'),
    'max-price-per-hour': flag(
      'digitalocean.maxPricePerHour',
      'USD',
      'digitalocean: the most that all droplets together may cost',
    ),
    'ssh-keys': flag('digitalocean.sshKeys', 'ID,...', "digitalocean: keys for the droplets' root user"),
    'api-url': flag(
      'digitalocean.apiUrl',
      'URL',
      'digitalocean: the API (default: https://api.digitalocean.com)',
    ),
    'vpc-uuid': flag(
      'digitalocean.vpcUuid',
      'UUID',
      "digitalocean: the droplets' VPC (default: the region's)",
    ),
  }),
);
