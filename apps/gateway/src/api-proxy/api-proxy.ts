import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeError } from '@ebbtide/controller-kit';
import { conditionOf, Hosting } from '@ebbtide/hosting';
import { EbbtideError, HTTP_STATUS_OF, messageOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { bearerOf } from '../accounts/tokens';
import { Activity } from '../activity/activity';
import { failureStatus } from '../failure-status';
import { clientOf } from '../rate-limits/connection-limiter';
import { RateLimiter } from '../rate-limits/rate-limiter';
import { CallerAuthenticator, type Caller } from './caller-authenticator';
import { OpenStreams } from './open-streams';
import { NotSentError, proxyRequest, proxyUpgrade, rawHead, warningHeader, type Target } from './proxy';
import { parseRoute } from './route';
import { Upstreams } from './upstreams';

/** How long to retry a request while the API server's address in the cluster's status accepts no connection. */
const RETRY_LIMIT_MS = 20_000;
const RETRY_PAUSE_MS = 100;
/** An API server returns these errors only after it has authenticated the token. It can return 400 before that. */
const AUTHENTICATED_ERRORS = [403, 404, 409, 422];

/** Forwards tenants' Kubernetes requests to their API servers. It authenticates a request before it wakes the cluster. */
@Injectable()
export class ApiProxy {
  /** Tokens issued by tenants' API servers that those servers have recently accepted. */
  private readonly verifiedTokens = new LRUCache<string, true>({ max: 10_000 });

  constructor(
    private readonly hosting: Hosting,
    private readonly authenticator: CallerAuthenticator,
    private readonly rates: RateLimiter,
    private readonly upstreams: Upstreams,
    private readonly activity: Activity,
    private readonly streams: OpenStreams,
    private readonly log: Log,
  ) {}

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      await this.forward(request, response, (target) => proxyRequest(request, response, target));
    } catch (error) {
      if (response.headersSent || response.destroyed) return void response.destroy();
      const { code, headers, body } = this.statusOf(error);
      response.writeHead(code, headers).end(body);
    }
  }

  async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    socket.on('error', () => socket.destroy());
    try {
      await this.forward(request, socket, (target) => proxyUpgrade(request, socket, head, target));
    } catch (error) {
      if (socket.destroyed) return;
      const { code, headers, body } = this.statusOf(error);
      socket.end(rawHead(code, { ...headers, connection: 'close' }) + body, () => socket.destroy());
    }
  }

  private async forward(
    { url = '', headers, socket }: IncomingMessage,
    client: Writable,
    send: (target: Target) => Promise<void>,
  ): Promise<void> {
    const route = parseRoute(url);
    const token = bearerOf(headers.authorization);
    const caller = route && token ? await this.authenticator.authenticate(token, route) : undefined;
    if (!route || !caller) throw unauthorized();
    // Anyone can forge an unverified token, so it is rate-limited by client address, apart from the account's own
    // requests.
    const isUnverified = caller.tenantToken && !this.verifiedTokens.get(caller.tenantToken);
    this.rates.charge(caller.account, isUnverified ? ` ${clientOf(socket.remoteAddress)}` : '');
    if (client.destroyed) return;
    client.once('close', this.streams.add(caller, client));
    const countAsUse = (): Promise<unknown> | undefined => {
      const { recorded, end } = this.activity.begin(caller.clusterId, () => ({
        cause: 'KubernetesAPI',
        detail: `A request with ${caller.grant ? `the grant ${caller.grant.name}` : "a ServiceAccount's token"}.`,
      }));
      client.once('close', end);
      return recorded;
    };
    if (!caller.tenantToken) await countAsUse();

    for (let giveUpAt: number | undefined; ; await sleep(RETRY_PAUSE_MS)) {
      let answered: (() => void) | undefined;
      try {
        const { upstream, token, forgetToken } = await this.upstreamFor(caller, client);
        if (client.destroyed) return;
        answered = this.activity.unanswered.add(caller.clusterId, Symbol());
        const onAnswer = (status: number): void => {
          answered?.();
          if (status === 401) forgetToken?.();
          const isAuthenticated = status < 400 || AUTHENTICATED_ERRORS.includes(status);
          if (!caller.tenantToken) return;
          if (status === 401) this.verifiedTokens.delete(caller.tenantToken);
          if (isAuthenticated) this.verifiedTokens.set(caller.tenantToken, true);
          if (isAuthenticated && !client.destroyed) void countAsUse();
        };
        const cluster = this.hosting.cluster(caller.clusterId);
        const warning = cluster && conditionOf(cluster, 'AuthorizationExpiring')?.message;
        return await send({ upstream, path: route.path, token, warning, onAnswer });
      } catch (error) {
        const notSent = error instanceof NotSentError || (error instanceof KubeError && error.status === 503);
        const now = this.hosting.clock.now();
        giveUpAt ??= now + RETRY_LIMIT_MS;
        if (!notSent || client.destroyed || now > giveUpAt) throw error;
      } finally {
        answered?.();
      }
    }
  }

  private async upstreamFor(
    { clusterId, grant, tenantToken }: Caller,
    client: Writable,
  ): Promise<Pick<Target, 'upstream' | 'token'> & { forgetToken?: () => void }> {
    if (tenantToken || !grant) {
      const upstream = this.upstreams.current(clusterId, grant);
      if (!upstream || !tenantToken) throw unauthorized();
      return { upstream, token: tenantToken };
    }
    const upstream =
      this.upstreams.current(clusterId, grant) ??
      (await this.upstreams.whenServing(clusterId, grant, client));
    if (!upstream) throw notServing(this.hosting.cluster(clusterId));
    return {
      upstream,
      token: await upstream.tokenFor(grant),
      forgetToken: () => upstream.forgetToken(grant),
    };
  }

  private statusOf(thrown: unknown): { code: number; headers: Record<string, string>; body: string } {
    if (!(thrown instanceof EbbtideError))
      this.log.warn({ error: messageOf(thrown) }, 'A tenant API server did not answer');
    const error =
      thrown instanceof EbbtideError
        ? thrown
        : new EbbtideError('unavailable', "The cluster's API server did not answer. Try again.");
    const code = HTTP_STATUS_OF[error.code];
    return {
      code,
      headers: {
        'content-type': 'application/json',
        ...(error.code === 'too-many' && { 'retry-after': '1' }),
        // During discovery kubectl does not print an error's body, but it does print a Warning header.
        ...(['forbidden', 'too-many'].includes(error.code) && {
          warning: warningHeader(error.message),
        }),
      },
      body: JSON.stringify(failureStatus(code, error.message)),
    };
  }
}

/** The error is the same whether the cluster belongs to someone else or does not exist. */
function unauthorized(): EbbtideError {
  return new EbbtideError(
    'unauthorized',
    'The bearer token is not valid for this cluster. `ebb kubeconfig NAME` prints a kubeconfig with a valid one.',
  );
}

function notServing(cluster: Cluster | undefined): EbbtideError {
  if (!cluster) return unauthorized();
  const { metadata, spec, status } = cluster;
  const advice = spec.running ? '' : ` \`ebb cluster up ${metadata.name}\` switches it on.`;
  const detail = [status.reason, status.message].filter(Boolean).join(': ');
  return new EbbtideError(
    status.reason === 'quota' ? 'forbidden' : 'unavailable',
    `Cluster ${metadata.name} is ${status.phase}${detail && ` (${detail})`}.${advice}`,
  );
}
