import { parseDestination, type Destination } from './destination';

/** From the range that is set aside for benchmarks, so that they hide no address of a LAN. */
export const LINK = { router: '198.18.1.1', guest: '198.18.1.2', prefix: 30, mac: '52:54:00:00:01:02' };
export const NAT = { range: '198.18.0.0/24', resolver: '198.18.0.3' };

const NEVER_PUBLIC = [
  ...['0.0.0.0/8', '127.0.0.0/8', '192.0.0.0/24', '198.18.0.0/15', '224.0.0.0/3'],
  ...['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16'],
  // Where clouds tell a machine its secrets. Azure has a public address for that too.
  ...['169.254.0.0/16', '168.63.129.16'],
];

/** What a VM may call. */
export interface Wall {
  /** Whether it reaches the internet. */
  egress: boolean;
  /** The host's address on the bridge. */
  host: string;
  /** Destinations that are open, whatever else would close them. */
  open: string[];
  /** Ranges that are no part of the internet, though their addresses are public. */
  closed: string[];
  /** Without any, a VM with egress asks the host's resolver, through the NAT. */
  nameservers: string[];
}

export function nameserversOf({ egress, nameservers }: Wall): string[] {
  return egress && nameservers.length === 0 ? [NAT.resolver] : nameservers;
}

function openings(wall: Wall): Destination[] {
  return [...wall.open, ...nameserversOf(wall).map((address) => `${address}:53`)].map(destinationOf);
}

function destinationOf(text: string): Destination {
  const destination = parseDestination(text);
  if (!destination) throw new Error(`${JSON.stringify(text)} is not an IPv4 address or range.`);
  return destination;
}

/** Whether anything beyond the bridge is open. */
export function needsNat(wall: Wall): boolean {
  return wall.egress || openings(wall).some(({ range }) => range !== wall.host);
}

/** Where a VM's packets may go. The first rule that matches decides. */
export function rulesOf(wall: Wall): (Destination & { open: boolean })[] {
  const closed = [...new Set([...NEVER_PUBLIC, wall.host, ...wall.closed])].map(destinationOf);
  return [
    ...openings(wall).map((destination) => ({ ...destination, open: true })),
    ...closed.map((destination) => ({ ...destination, open: false })),
    { range: '0.0.0.0/0', open: wall.egress },
  ];
}

/**
 * The nftables rules of the namespace that routes a VM's packets. They replace the earlier ones in one step,
 * and judge every packet that leaves, so closing a destination also cuts the connections to it.
 */
export function nftablesOf(wall: Wall): string {
  const leaving = [
    `ip saddr != ${LINK.guest} drop`,
    // NAT would let these pass untranslated.
    'ct state invalid drop',
    // Other guests, which no setting opens.
    `oifname "eth0" ip daddr != ${wall.host} goto refuse`,
    ...rulesOf(wall).map(({ range, ports, open }) => {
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
