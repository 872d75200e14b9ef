import { addressesOfSlot, NETWORK, type ClusterNetwork } from '@ebbtide/sdk';
import { routerOf, type Leases } from './leases';
import { PROTOCOLS, type Direction, type Filter, type NodeRules } from './node-rules';
import { addressOf } from './ranges';

// Every packet is checked against its connection's addresses, with no shortcut for established connections, so a policy
// change also applies to open connections. The rules need only nftables' core and `ct`, since a guest's kernel may have
// nothing more.

export interface Guest {
  slot: number;
  network?: ClusterNetwork;
  /** The API server's address on the guest. */
  apiAddress: string;
  /** Where the bidder issues the guest's workload tokens. */
  issuers: readonly { host: string; port: number }[];
  /** The guest's own name servers, which some clouds have at a link-local address. */
  nameServers: readonly string[];
}

export const TABLE = 'ip ebbtide_policy';
const FROM_POD = 'iifname "veth*"';
/** A connection's two ends and its port, after a Service's address has been translated and before any masquerade. */
const [CLIENT, SERVER, PORT] = ['ct original ip saddr', 'ct reply ip saddr', 'ct reply proto-src'];
const ENDS = { ingress: { pod: SERVER, peer: CLIENT }, egress: { pod: CLIENT, peer: SERVER } };

/** The script that replaces a node's rules in one transaction. While the rules are undefined, every pod is blocked. */
export function nftablesScript(guest: Guest, rules: NodeRules | undefined, { byPod }: Leases): string {
  const { address, podCidr } = addressesOfSlot(guest.slot, guest.network);
  const isOpen = rules?.hasPolicies === false;
  const policed = (...lines: string[]): string[] => (isOpen ? [] : lines);
  const tracked = ['ct state related accept', 'ct state invalid,untracked drop'];
  const guarded = guestGuards(guest);
  const body = [
    ...policed(...podObjects(podCidr, rules, byPod)),
    baseChain('input', [
      'iifname != "veth*" accept',
      ...guarded,
      ...policed(
        ...tracked,
        `${SERVER} { ${address}, ${routerOf(podCidr)} } accept`,
        `${CLIENT} ${podCidr} jump egress`,
      ),
    ]),
    baseChain('forward', [
      ...guarded,
      ...policed(
        ...tracked,
        `${CLIENT} . ${SERVER} @hairpins accept`,
        `${CLIENT} ${podCidr} jump egress`,
        `${SERVER} ${podCidr} jump ingress`,
      ),
    ]),
    ...policed(
      baseChain('prerouting', [`${FROM_POD} iifname . ip saddr != @links drop`], -300),
      // Other traffic that originates on the node, such as a kubelet's probe, is always allowed.
      baseChain('output', [
        `oifname "veth*" ${CLIENT} { ${guest.apiAddress}, ${NETWORK.loadBalancerAddress} } jump ingress`,
      ]),
    ),
  ];
  return `table ${TABLE}\ndelete table ${TABLE}\ntable ${TABLE} {\n${body.join('\n')}\n}\n`;
}

/** Blocks link-local addresses and the token issuer, whatever the policies allow. */
function guestGuards({ issuers, nameServers }: Guest): string[] {
  const resolvers = nameServers.filter((address) => address.startsWith('169.254.'));
  const notResolver = resolvers.map((address) => ` ip daddr != ${address}`).join('');
  return [
    `ip daddr 169.254.0.0/16${notResolver} drop`,
    ...resolvers.flatMap((address) => [
      `ip daddr ${address} meta l4proto != { tcp, udp } drop`,
      `ip daddr ${address} th dport != 53 drop`,
    ]),
    ...issuers.map(({ host, port }) => `ip daddr ${host} tcp dport ${port} drop`),
  ];
}

/** The sets, and the chains `ingress` and `egress`, which return for a packet that is allowed and drop any other. */
function podObjects(podCidr: string, rules: NodeRules | undefined, byPod: Leases['byPod']): string[] {
  const { pods = {}, filters = [], addressSets = [] } = rules ?? {};
  const leased = Object.entries(byPod).flatMap(([uid, lease]) =>
    pods[uid] ? { ...lease, ...pods[uid] } : [],
  );
  const chainsOf = (direction: Direction): string[] => {
    const used = new Set(leased.map((pod) => pod[direction]));
    const own = [...filters.entries()].filter(([index]) => used.has(index));
    const verdicts = leased.map(
      (pod) =>
        `${pod.address} : ${pod[direction] === undefined ? 'return' : `goto ${direction}_${pod[direction]}`}`,
    );
    const { pod, peer } = ENDS[direction];
    return [
      ...new Set(own.flatMap(([, { ports }]) => ports.map(({ peers }) => peers)))
        .values()
        .map((peers) => chain(`${direction}_peers_${peers}`, [`${peer} @peers_${peers} return`, 'drop'])),
      ...own.map(([index, filter]) => chain(`${direction}_${index}`, filterRules(filter, direction))),
      chain(direction, [
        `${pod} vmap { ${[`${routerOf(podCidr)} : return`, ...verdicts].join(', ')} }`,
        'drop',
      ]),
    ];
  };
  const links = leased.flatMap(({ link, address }) => (link ? `"${link}" . ${address}` : []));
  const hairpins = leased.map(({ address }) => `${address} . ${address}`);
  const peerSets = addressSets.map((ranges) => ranges.map(([first, last]) => span(first, last, addressOf)));
  return [
    set('links', 'ifname . ipv4_addr', links),
    set('hairpins', 'ipv4_addr . ipv4_addr', hairpins),
    ...peerSets.map((spans, index) => set(`peers_${index}`, 'ipv4_addr; flags interval', spans)),
    ...chainsOf('ingress'),
    ...chainsOf('egress'),
  ];
}

function filterRules({ anyPort, ports }: Filter, direction: Direction): string[] {
  const byPort = PROTOCOLS.flatMap((protocol) => {
    const verdicts = ports
      .filter((entry) => entry.protocol === protocol)
      .map(({ first, last, peers }) => `${span(first, last, String)} : goto ${direction}_peers_${peers}`);
    return verdicts.length > 0 ? `meta l4proto ${protocol} ${PORT} vmap { ${verdicts.join(', ')} }` : [];
  });
  return [
    ...(anyPort === undefined ? [] : [`${ENDS[direction].peer} @peers_${anyPort} return`]),
    ...byPort,
    'drop',
  ];
}

function span(first: number, last: number, show: (number: number) => string): string {
  return first === last ? show(first) : `${show(first)}-${show(last)}`;
}

function set(name: string, type: string, elements: string[]): string {
  return `set ${name} { type ${type};${elements.length > 0 ? ` elements = { ${elements.join(', ')} };` : ''} }`;
}

function chain(name: string, lines: string[]): string {
  return `chain ${name} {\n  ${lines.join('\n  ')}\n}`;
}

/** With the default priority, the chain runs before kube-proxy's rules on the same hook. */
function baseChain(hook: string, lines: string[], priority = -10): string {
  return chain(`on_${hook}`, [`type filter hook ${hook} priority ${priority}; policy accept;`, ...lines]);
}
