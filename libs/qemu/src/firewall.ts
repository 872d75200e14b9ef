import { parseDestination, type Destination } from './destination';

/** These addresses are from the range that is reserved for benchmarks, so they can't collide with a LAN's. */
export const LINK = { router: '198.18.1.1', guest: '198.18.1.2', prefix: 30, mac: '52:54:00:00:01:02' };
export const NAT = { range: '198.18.0.0/24', resolver: '198.18.0.3' };

const NEVER_PUBLIC = [
  ...['0.0.0.0/8', '127.0.0.0/8', '192.0.0.0/24', '198.18.0.0/15', '224.0.0.0/3'],
  ...['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16'],
  // Cloud metadata services, which hand out credentials. Azure also has a public address for that.
  ...['169.254.0.0/16', '168.63.129.16'],
];

/** The destinations that a VM may connect to. */
export interface Firewall {
  /** Whether it reaches the internet. */
  egress: boolean;
  /** The host's address on the bridge. */
  host: string;
  /** Destinations that are allowed, even if another rule would block them. */
  open: string[];
  /** Ranges that are blocked although their addresses are public, such as the host's own networks. */
  closed: string[];
  /** Without any, a VM with egress asks the host's resolver, through the NAT. */
  nameservers: string[];
}

export function nameserversOf({ egress, nameservers }: Firewall): string[] {
  return egress && nameservers.length === 0 ? [NAT.resolver] : nameservers;
}

function openings(firewall: Firewall): Destination[] {
  return [...firewall.open, ...nameserversOf(firewall).map((address) => `${address}:53`)].map(destinationOf);
}

function destinationOf(text: string): Destination {
  const destination = parseDestination(text);
  if (!destination) throw new Error(`${JSON.stringify(text)} is not an IPv4 address or range.`);
  return destination;
}

/** Whether anything beyond the bridge is open. */
export function needsNat(firewall: Firewall): boolean {
  return firewall.egress || openings(firewall).some(({ range }) => range !== firewall.host);
}

/** Where a VM's packets may go. The first rule that matches decides. */
export function rulesOf(firewall: Firewall): (Destination & { open: boolean })[] {
  const closed = [...new Set([...NEVER_PUBLIC, firewall.host, ...firewall.closed])].map(destinationOf);
  return [
    ...openings(firewall).map((destination) => ({ ...destination, open: true })),
    ...closed.map((destination) => ({ ...destination, open: false })),
    { range: '0.0.0.0/0', open: firewall.egress },
  ];
}

/**
 * The nftables rules of the namespace that routes a VM's packets. They replace the earlier rules atomically, and apply
 * to every outgoing packet, so blocking a destination also cuts its open connections. The table must keep its name,
 * because running VMs have it.
 */
export function nftablesOf(firewall: Firewall): string {
  const leaving = [
    `ip saddr != ${LINK.guest} drop`,
    // NAT would let these pass untranslated.
    'ct state invalid drop',
    // Other guests are always blocked, whatever the settings are.
    `oifname "eth0" ip daddr != ${firewall.host} goto refuse`,
    ...rulesOf(firewall).map(({ range, ports, open }) => {
      const toPorts = ports ? ` meta l4proto { tcp, udp } th dport ${ports}` : '';
      return `ip daddr ${range}${toPorts} ${open ? 'accept' : 'goto refuse'}`;
    }),
  ];
  return `table inet wall
delete table inet wall
table inet wall {
  chain refuse {
    meta l4proto tcp reject with tcp reset
    reject with icmpx admin-prohibited
  }
  chain leaving {
    ${leaving.join('\n    ')}
  }
  chain forward {
    type filter hook forward priority filter; policy drop;
    iifname "tap0" meta nfproto ipv4 goto leaving
    oifname "tap0" ct state established,related accept
  }
  chain input {
    type filter hook input priority filter; policy drop;
  }
  # QEMU itself runs in this namespace, and has no calls to make.
  chain output {
    type filter hook output priority filter; policy drop;
    oifname "tap0" accept
  }
  chain postrouting {
    type nat hook postrouting priority srcnat;
    oifname != "tap0" masquerade
  }
}
`;
}
