import { resolve } from 'node:path';
import { DEFAULTS } from './config';

export interface Flag {
  /** The setting that it overrides, as a path in the file. `*` stands for the driver's section. */
  field: string;
  /** The placeholder for its value in the help. A boolean flag has none. */
  value?: string;
  help: string;
  /** Converts the values that the flag was given. The settings schema validates the result. */
  read(texts: string[]): unknown;
}

const last = (texts: string[]): string => texts.at(-1) ?? '';
const path = (texts: string[]): string => last(texts) && resolve(last(texts));
const list = (texts: string[]): string[] => texts.flatMap((text) => text.split(/[\s,]+/)).filter(Boolean);

export const FLAGS = new Map<string, Flag>(
  (
    [
      ['account', 'account.did', 'DID', last, "the bidder's atproto account"],
      ['password-file', 'account.appPasswordFile', 'FILE', path, 'holds an app password of that account'],
      ['url', 'url', 'URL', last, 'where requesters reach the bidder'],
      ['serve', 'serves', 'DID,...', list, 'the accounts that may rent'],
      [
        'serve-agents-of',
        'servesAgentsOf',
        'DID,...',
        list,
        'operators whose tenants (their agents) may rent',
      ],
      [
        'driver',
        'driver',
        'NAME',
        last,
        'qemu for VMs (default), or sandbox, which gives root on this kernel',
      ],
      [
        'max-guests',
        'capacity.guests',
        'COUNT',
        last,
        `how many guests may run at once (default: ${DEFAULTS.guests})`,
      ],
      ['total-cpus', 'capacity.cpus', 'COUNT', last, 'the CPUs of all guests together (default: no limit)'],
      ['total-mem', 'capacity.mem', 'SIZE', last, 'the memory of all guests together (default: no limit)'],
      [
        'guest-cpus',
        'largestGuest.cpus',
        'COUNT',
        last,
        "the most CPUs for one guest (default: the machine's)",
      ],
      [
        'guest-mem',
        'largestGuest.mem',
        'SIZE',
        last,
        "the most memory for one guest (default: 3/4 of the machine's)",
      ],
      [
        'guest-disk',
        'largestGuest.disk',
        'SIZE',
        last,
        "the largest disk (default: the size of the state folder's)",
      ],
      [
        'lifetime',
        'lifetime',
        'DURATION',
        last,
        `the longest that a guest may run (default: ${DEFAULTS.lifetime})`,
      ],
      [
        'listen-host',
        'listen.host',
        'ADDRESS',
        last,
        'default: every address, or loopback if the URL is https or local',
      ],
      [
        'listen-port',
        'listen.port',
        'PORT',
        last,
        `default: the URL's, or ${DEFAULTS.portBehindProxy} if it is https`,
      ],
      ['state-dir', 'stateDir', 'FOLDER', path, `keys, contracts and guests (default: ${DEFAULTS.stateDir})`],
      ['plc-url', 'plcUrl', 'URL', last, `the PLC directory (default: ${DEFAULTS.plcUrl})`],
      [
        'allow-range',
        'allowedRanges',
        'CIDR,...',
        list,
        'private ranges that the bidder may call (default: none)',
      ],
      ['bridge', '*.bridge', 'NAME', last, 'an existing bridge for the guests (default: it makes one)'],
      ['host-address', '*.hostAddress', 'ADDRESS', last, "the bridge's address (default: a free 10.214.x.1)"],
      [
        'cache-dir',
        '*.cacheDir',
        'FOLDER',
        path,
        'guests see it read-only at /var/cache/provider (a VM: its images)',
      ],
      ['no-egress', '*.egress', undefined, () => false, 'give guests no access to the internet'],
      [
        'image',
        'qemu.image',
        'FILE',
        path,
        'qemu: a cloud image, qcow2 or raw (default: it makes a Debian one)',
      ],
      [
        'accelerator',
        'qemu.accelerator',
        'NAME',
        last,
        'qemu: kvm, tcg (emulation), or auto (default), which tries KVM',
      ],
      [
        'reachable',
        'qemu.reachable',
        'RANGE[:PORT],...',
        list,
        'qemu: what guests may call on this machine or its LAN',
      ],
      ['blocked', 'qemu.blocked', 'RANGE,...', list, 'qemu: public addresses that guests may not call'],
      [
        'nameservers',
        'qemu.nameservers',
        'IP,...',
        list,
        "qemu: the guests' resolvers (default: this machine's)",
      ],
    ] as const
  ).map(([name, field, value, read, help]) => [name, { field, value, read, help }]),
);
