import { Hosting } from '@ebbtide/hosting';
import { Relay } from '@ebbtide/mesh';
import { isHeld, rentalUid } from '@ebbtide/sdk';
import { counter } from '@ebbtide/service';
import type { FactoryProvider } from '@nestjs/common';
import { holderOf } from '../nodes/tunnel-holders';
import { Tunnels } from '../nodes/tunnels';
import { WireguardPeers } from './wireguard-peers';

const bytes = counter('relay_bytes_total', 'Bytes that nodes have sent to the relay', ['outcome']);
const [passed, dropped] = [bytes.labels('passed'), bytes.labels('dropped')];

export const RELAY_PROVIDER: FactoryProvider = {
  provide: Relay,
  inject: [Hosting, Tunnels, WireguardPeers],
  useFactory: (hosting: Hosting, tunnels: Tunnels, peers: WireguardPeers) => {
    const relay = new Relay({
      route: (sender, slot) => peers.route(sender, slot),
      reach: (uid) => tunnels.reachRelay(uid),
      passed: (length, taken) => (taken ? passed : dropped).inc(length),
    });
    tunnels.channels.relay = (uid, stream) => relay.attach(uid, stream);
    hosting.nodeClaims.onChange((claim, { previous, deleted }) => {
      const hasMoved = previous && holderOf(previous, 'bulk') !== holderOf(claim, 'bulk');
      if (deleted || hasMoved || !isHeld(claim)) relay.forget(rentalUid(claim));
    });
    return relay;
  },
};
