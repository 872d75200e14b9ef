import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { keyOf } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, HTTP_STATUS_OF, isHeld, messageOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { decodeJwt } from 'jose';
import { clusterIdOfIssuer } from '../control-plane/issuer';
import { bearerOf, Tokens } from '../keys/tokens';
import { proxyRequest, proxyUpgrade, rawHead, type Target } from './proxy';
import { parseRoute } from './route';
import { Upstreams } from './upstreams';

/** How long a request waits for a control plane that is starting. kubectl gives discovery 32 seconds. */
const HOLD_MS = 30_000;

/** Where tenants reach their clusters. It checks a token against the watched resources before it calls anything. */
@Injectable()
export class Front {
  constructor(
    private readonly hosting: Hosting,
    private readonly tokens: Tokens,
    private readonly upstreams: Upstreams,
    private readonly log: Log,
  ) {}

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const target = await this.targetOf(request);
      if (!response.destroyed) await proxyRequest(request, response, target);
    } catch (error) {
      if (response.headersSent || response.destroyed) return void response.destroy();
      const { code, body } = this.statusOf(error);
      response.writeHead(code, { 'content-type': 'application/json' }).end(body);
    }
  }

  async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    socket.on('error', () => socket.destroy());
    try {
      const target = await this.targetOf(request);
      if (!socket.destroyed) await proxyUpgrade(request, socket, head, target);
    } catch (error) {
      const { code, body } = this.statusOf(error);
      socket.end(rawHead(code, { 'content-type': 'application/json', connection: 'close' }) + body, () =>
        socket.destroy(),
      );
    }
  }

  private async targetOf({ url = '', headers }: IncomingMessage): Promise<Target> {
    const route = parseRoute(url);
    const token = bearerOf(headers.authorization);
    if (!route || !token) throw unauthorized();
    const ours = await this.tokens.grantOf(token);
    const claimed = ours ? {} : claimsOfTenantToken(token);
    const cluster = this.hosting.cluster(ours?.clusterId ?? claimed.clusterId ?? '');
    if (!cluster || (route.clusterKey ?? keyOf(cluster.metadata)) !== keyOf(cluster.metadata))
      throw unauthorized();
    const { id, grants } = cluster.spec;

    if (!ours) {
      // Only the tenant's own API server can check this token, so it is never held.
      const upstream = this.upstreams.current(id);
      // A bidder could read its pods' tokens, and the API server takes one for as long as its pod is on record.
      const held = (name: string): boolean =>
        this.hosting.claimsOf(id).some((claim) => claim.metadata.name === name && isHeld(claim));
      if (!upstream || (claimed.node !== undefined && !held(claimed.node))) throw unauthorized();
      return { upstream, path: route.path, token, onUnauthorized: () => undefined };
    }
    const grant = grants.find((each) => each.id === ours.grantId);
    if (!grant) throw unauthorized();
    const upstream = this.upstreams.current(id) ?? (await this.upstreams.whenServing(id, HOLD_MS));
    if (!upstream) throw notServing(this.hosting.cluster(id) ?? cluster);
    return {
      upstream,
      path: route.path,
      token: await upstream.tokenFor(grant),
      onUnauthorized: () => upstream.forgetToken(grant),
    };
  }

  /** As a Kubernetes Status, which is what kubectl can show. */
  private statusOf(thrown: unknown): { code: number; body: string } {
    if (!(thrown instanceof EbbtideError))
      this.log.warn({ error: messageOf(thrown) }, 'A tenant API server did not answer');
    const error =
      thrown instanceof EbbtideError
        ? thrown
        : new EbbtideError('unavailable', "The cluster's API server did not answer. Try again.");
    const code = HTTP_STATUS_OF[error.code];
    const reason = code === 401 ? 'Unauthorized' : 'ServiceUnavailable';
    return {
      code,
      body: JSON.stringify({
        kind: 'Status',
        apiVersion: 'v1',
        status: 'Failure',
        message: error.message,
        reason,
        code,
      }),
    };
  }
}

/** The same for a cluster that is someone else's and one that does not exist. */
function unauthorized(): EbbtideError {
  return new EbbtideError(
    'unauthorized',
    'The bearer token must be one for this cluster. `ebb kubeconfig NAME` prints one.',
  );
}

function notServing({ metadata, status }: Cluster): EbbtideError {
  const detail = [status.reason, status.message].filter(Boolean).join(': ');
  return new EbbtideError(
    'unavailable',
    `Cluster ${metadata.name} is ${status.phase}${detail && ` (${detail})`}.`,
  );
}

/** The cluster that a token says issued it, and the node of its pod. The API server verifies both, with the signature. */
function claimsOfTenantToken(token: string): { clusterId?: string; node?: string } {
  try {
    const claims = decodeJwt<{ 'kubernetes.io'?: { node?: { name?: string } } }>(token);
    return { clusterId: clusterIdOfIssuer(claims.iss), node: claims['kubernetes.io']?.node?.name };
  } catch {
    return {};
  }
}
