import { addressesOf, addressesOfSlot, NETWORK, probeAddressOfSlot, type ClusterNetwork } from '@ebbtide/sdk';
import { DIRECT, RELAYED, STUN_PORT } from './layout';

// The shell scripts that set up a node's side of the pod network. Each is safe to repeat.

function linkScript(name: string, addresses: string[], routes: [range: string, source: string][]): string {
  return [
    ...addresses.map((address) => `busybox ip address replace ${address}/32 dev ${name}`),
    // The two directions may take different paths.
    `echo 2 > /proc/sys/net/ipv4/conf/${name}/rp_filter`,
    `busybox ip link set ${name} mtu ${NETWORK.mtu} up`,
    ...routes.map(([range, source]) => `busybox ip route replace ${range} dev ${name} src ${source}`),
  ].join('\n');
}

/** Routes every peer through the relay, unless it has a more specific direct route. */
export function relayedScript(slot: number, network: ClusterNetwork): string {
  const { address } = addressesOfSlot(slot, network);
  // With the node's address as their source, its own calls to Services need no masquerading, which a change of path
  // would break.
  const ranges = [addressesOf(network).nodeRange, network.pods, network.services];
  return linkScript(
    RELAYED.name,
    [address],
    ranges.map((range) => [range, address]),
  );
}

export function directScript(slot: number, network: ClusterNetwork): string {
  const { probeRange } = addressesOf(network);
  const probeAddress = probeAddressOfSlot(slot, network);
  return `${linkScript(DIRECT.name, [addressesOfSlot(slot, network).address, probeAddress], [[probeRange, probeAddress]])}
busybox ip route list dev ${DIRECT.name} | while read -r range _; do
  [ "$range" = ${probeRange} ] || busybox ip route del "$range" dev ${DIRECT.name}
done`;
}

export function pathScript(ownSlot: number, slot: number, direct: boolean, network: ClusterNetwork): string {
  const { address, podCidr } = addressesOfSlot(slot, network);
  const replace = (range: string): string =>
    `busybox ip route replace ${range} dev ${DIRECT.name} src ${addressesOfSlot(ownSlot, network).address}`;
  const remove = (range: string): string => `busybox ip route del ${range} dev ${DIRECT.name} || true`;
  return [`${address}/32`, podCidr].map(direct ? replace : remove).join('\n');
}

/**
 * Keeps the provider's network from reaching the cluster's addresses, and peers from using the node as a router.
 * Packets for Services are dropped in the mangle table, since kube-proxy's filter rules precede ours and accept them.
 */
export function firewallScript(slot: number, apiAddress: string, network: ClusterNetwork): string {
  const { address, podCidr } = addressesOfSlot(slot, network);
  const jump = (table: string, from: string, to: string): string =>
    `iptables -t ${table} -C ${from} -j ${to} 2>/dev/null || iptables -t ${table} -I ${from} -j ${to}`;
  return `iptables-restore --noflush <<RULES
*filter
:EBBTIDE-INPUT - [0:0]
:EBBTIDE-FORWARD - [0:0]
-A EBBTIDE-INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j RETURN
-A EBBTIDE-INPUT -i lo -j RETURN
-A EBBTIDE-INPUT -i veth+ -j RETURN
-A EBBTIDE-INPUT -p udp --dport ${RELAYED.port} -j DROP
-A EBBTIDE-INPUT -d ${apiAddress} -j DROP
-A EBBTIDE-INPUT -i ebb-+ -d ${network.nodes} -j RETURN
-A EBBTIDE-INPUT -i ebb-+ -j DROP
-A EBBTIDE-INPUT -d ${podCidr} -j DROP
-A EBBTIDE-FORWARD -m conntrack --ctstate ESTABLISHED,RELATED -j RETURN
-A EBBTIDE-FORWARD -i veth+ -j RETURN
-A EBBTIDE-FORWARD -i ebb-+ -d ${podCidr} -j RETURN
-A EBBTIDE-FORWARD -i ebb-+ -m conntrack --ctstate DNAT -j RETURN
-A EBBTIDE-FORWARD -i ebb-+ -j DROP
-A EBBTIDE-FORWARD -d ${network.pods} -j DROP
COMMIT
*mangle
:EBBTIDE-PREROUTING - [0:0]
-A EBBTIDE-PREROUTING -i lo -j RETURN
-A EBBTIDE-PREROUTING -i veth+ -j RETURN
-A EBBTIDE-PREROUTING -i ebb-+ -j RETURN
-A EBBTIDE-PREROUTING -m conntrack --ctstate ESTABLISHED,RELATED -j RETURN
-A EBBTIDE-PREROUTING -d ${network.nodes} -j DROP
-A EBBTIDE-PREROUTING -d ${network.services} -j DROP
-A EBBTIDE-PREROUTING -d ${NETWORK.loadBalancerAddress} -j DROP
COMMIT
*nat
:EBBTIDE-POSTROUTING - [0:0]
-A EBBTIDE-POSTROUTING -o ebb-+ -j RETURN
-A EBBTIDE-POSTROUTING -o veth+ -j RETURN
-A EBBTIDE-POSTROUTING -o lo -j RETURN
-A EBBTIDE-POSTROUTING -s ${podCidr} -j MASQUERADE
-A EBBTIDE-POSTROUTING -s ${address} -j MASQUERADE
-A EBBTIDE-POSTROUTING -p udp --sport ${STUN_PORT} -j MASQUERADE --to-ports ${DIRECT.port}
COMMIT
RULES
${jump('filter', 'INPUT', 'EBBTIDE-INPUT')}
${jump('filter', 'FORWARD', 'EBBTIDE-FORWARD')}
${jump('mangle', 'PREROUTING', 'EBBTIDE-PREROUTING')}
${jump('nat', 'POSTROUTING', 'EBBTIDE-POSTROUTING')}
# Room for bursts of relayed packets. A sandbox may not change it.
[ "$(cat /proc/sys/net/core/rmem_max)" -ge 4194304 ] || echo 4194304 2>/dev/null > /proc/sys/net/core/rmem_max || true`;
}
