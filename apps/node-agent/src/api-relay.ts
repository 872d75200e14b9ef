import { createServer, type AddressInfo } from 'node:net';
import { listen, type HostPort } from '@ebbtide/sockets';
import type { TunnelClient } from '@ebbtide/tunnel';

/** Kubernetes' clients give up a TLS handshake after this long. */
const HOLD_LIMIT_MS = 10_000;

/**
 * Forwards the connections to this address to the API server, and resolves to the port that it listens on. Connections
 * are held until `tunnel` resolves, because Kubernetes' programs wait a second or more after one has failed.
 */
export async function relayToApiServer(
  address: HostPort,
  tunnel: Promise<Pick<TunnelClient, 'toApiServer'>>,
): Promise<number> {
  const relay = createServer({ noDelay: true, allowHalfOpen: true }, (socket) => {
    socket.on('error', () => undefined).setTimeout(HOLD_LIMIT_MS, () => socket.destroy());
    void tunnel.then((open) => socket.destroyed || open.toApiServer(socket.setTimeout(0)));
  });
  await listen(relay.unref(), address);
  return (relay.address() as AddressInfo).port;
}
