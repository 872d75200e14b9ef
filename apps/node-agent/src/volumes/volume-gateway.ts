import type { ClientRequest } from 'node:http';
import { request } from 'node:https';
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext, type SecureContext } from 'node:tls';
import { backoffMs } from '@ebbtide/concurrency';
import { EbbtideError, messageOf } from '@ebbtide/sdk';
import { spliceInBatches, type TunnelTarget } from '@ebbtide/tunnel';
import {
  jsonAnswer,
  NODE_VOLUMES_PATH,
  UPGRADE_HEADERS,
  upgradedStream,
  type Attached,
} from '@ebbtide/volumes';
import { log } from '../log';

/** The gateway holds a request open for at most half of this. */
const CALL_LIMIT_MS = 20_000;
/** After this, the kubelet reports the failure, and retries with a back-off that grows to minutes. */
const ATTACH_LIMIT_MS = 30_000;
/** Without this limit, TCP would retransmit to a vanished gateway for 15 minutes. */
const UNANSWERED_LIMIT_MS = 30_000;

/** Connects the node to its volumes' servers, through the gateway. */
export class VolumeGateway {
  private readonly secureContext: SecureContext;

  constructor(private readonly target: TunnelTarget) {
    this.secureContext = createSecureContext(target);
  }

  /** Waits for the volume to be attached to this node. */
  async attached(handle: string): Promise<Attached> {
    const giveUpAt = performance.now() + ATTACH_LIMIT_MS;
    for (let failures = 1; ; failures++) {
      try {
        return await jsonAnswer<Attached>(this.call(handle));
      } catch (error) {
        if (isFinal(error) || performance.now() > giveUpAt) throw error;
        await sleep(backoffMs(failures, 50, 1_000));
      }
    }
  }

  /**
   * A local server for the NBD client. Each connection waits, without limit, until the gateway connects it to the
   * volume. The retries are made here because the client's own back-off would grow to 16 seconds.
   */
  relayFor(handle: string, attachment: string, onReplaced: () => void): Server {
    const relay = async (client: Socket): Promise<void> => {
      for (let failures = 1; !client.destroyed; failures++) {
        try {
          const { socket } = await upgradedStream(
            this.call(`${handle}?attachment=${attachment}`, UPGRADE_HEADERS),
          );
          spliceInBatches(client, socket);
          return closeWhenUnanswered(client, socket);
        } catch (error) {
          if (isFinal(error)) return onReplaced();
          if (failures % 30 === 1) log(`Volume ${handle} is waiting for its server: ${messageOf(error)}`);
          await sleep(backoffMs(failures, 50, 2_000));
        }
      }
    };
    return createServer((client) => void relay(client.on('error', () => client.destroy())));
  }

  private call(path: string, headers = {}): ClientRequest {
    const { host, port } = this.target;
    // The gateway tells this connection from a tunnel because it offers no ALPN protocol.
    const tls = { host, port, secureContext: this.secureContext, ALPNProtocols: [], agent: false };
    return request({ ...tls, path: NODE_VOLUMES_PATH + path, headers, timeout: CALL_LIMIT_MS }).end();
  }
}

function isFinal(error: unknown): boolean {
  return error instanceof EbbtideError && (error.code === 'forbidden' || error.code === 'not-found');
}

/** Closing is always safe: the NBD client reconnects, and resends the requests that were not answered. */
function closeWhenUnanswered(client: Socket, gateway: Socket): void {
  let isWaiting = false;
  client.on('data', () => (isWaiting = true));
  gateway.on('data', () => (isWaiting = false));
  gateway.setTimeout(UNANSWERED_LIMIT_MS).on('timeout', () => isWaiting && gateway.destroy());
}
