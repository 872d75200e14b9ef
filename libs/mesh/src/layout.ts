// A node has two WireGuard interfaces, with the same key and the same peers. One sends straight to the peers,
// and the other to the agent, which passes its packets to the gateway's relay. Routes pick one for each peer.
// Both always take packets in, so a change of path loses none, and each direction can choose for itself.

export const DIRECT = { name: 'ebb-direct', port: 61_820 } as const;
export const RELAYED = { name: 'ebb-relay', port: 61_821 } as const;
/** What is sent from it leaves under the direct interface's port, and so finds out how a NAT shows that one. */
export const STUN_PORT = 61_822;
export const PROBE_PORT = 61_823;
