import { request } from 'node:https';
import type { Duplex } from 'node:stream';
import { checkServerIdentity, createSecureContext, type SecureContext } from 'node:tls';
import { issue, RENEWAL_AGE_MS, type Credential } from '@ebbtide/pki';
import type { HostPort } from '@ebbtide/sockets';
import type { Lane } from '@ebbtide/tunnel';
import { LRUCache } from 'lru-cache';

/** The common name of a replica's client certificate for the egress proxy. It can't be mistaken for a cluster id. */
export const REPLICA = 'gateway-replica';
/** Slightly longer than the other replica waits for its node. */
const DIAL_TIMEOUT_MS = 12_000;

/** A request for a stream through a node to the address in `dial`. Without `dial`, it is for the node's packet relay. */
export interface ReplicaCall {
  claimUid: string;
  dial?: HostPort & { lane: Lane; id?: string };
  /** Asks for no stream, but how the pod closed the one with this `dial.id`. The answer is the connection's content. */
  closingOf?: string;
}

/** The header that carries a `ReplicaCall` as JSON. */
export const CALL_HEADER = 'ebbtide-call';

/** Connects to the tunnels that other replicas hold, through their egress proxies. */
export class Replicas {
  private readonly contexts = new LRUCache<'ours', SecureContext>({
    max: 1,
    ttl: RENEWAL_AGE_MS,
    fetchMethod: async () =>
      createSecureContext({
        ...(await issue(this.egressCa, { commonName: REPLICA, usage: 'client' })),
        ca: this.egressCa.cert,
      }),
  });

  constructor(
    private readonly egressCa: Credential,
    /** The name in every replica's certificate. */
    private readonly egressHost: string,
  ) {}

  async call(replicaUrl: string, asked: ReplicaCall): Promise<Duplex> {
    const options = {
      method: 'CONNECT',
      path: `${asked.claimUid}:1`,
      headers: { [CALL_HEADER]: JSON.stringify(asked) },
      agent: false,
      secureContext: await this.contexts.forceFetch('ours'),
    };
    return new Promise((resolve, reject) => {
      const call = request(replicaUrl, {
        ...options,
        checkServerIdentity: (_, certificate) => checkServerIdentity(this.egressHost, certificate),
      });
      const timer = setTimeout(() => call.destroy(), DIAL_TIMEOUT_MS);
      call.on('error', () => {
        clearTimeout(timer);
        reject(new Error('the gateway that holds its tunnel does not answer'));
      });
      call.once('connect', ({ statusCode, statusMessage = '' }, socket, head) => {
        clearTimeout(timer);
        socket
          .on('error', () => socket.destroy())
          .setNoDelay()
          .setKeepAlive(true, 10_000);
        if (statusCode !== 200) {
          socket.destroy();
          return reject(new Error(statusMessage.replace('Not reached: ', '')));
        }
        if (head.length > 0) socket.unshift(head);
        resolve(Object.assign(socket, { allowHalfOpen: true }));
      });
      call.end();
    });
  }
}
