// A node has two WireGuard interfaces, with the same key and the same peers. One sends directly to the peers, and the
// other to the agent, which forwards the packets to the gateway's relay. Routes select one for each peer. Both always
// accept packets, so a change of path loses none, and each direction can use a different path.

export const DIRECT = { name: 'ebb-direct', port: 61_820 } as const;
export const RELAYED = { name: 'ebb-relay', port: 61_821 } as const;
/** Packets from this port are masqueraded to the direct interface's port, so STUN reports that port's NAT mapping. */
export const STUN_PORT = 61_822;
export const PROBE_PORT = 61_823;
