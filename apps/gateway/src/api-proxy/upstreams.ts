import { Agent } from 'node:https';
import type { Writable } from 'node:stream';
import { createSecureContext } from 'node:tls';
import { pathOf, ServiceAccounts } from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import { isInService, type Grant } from '@ebbtide/sdk';
import { applyGrant, serviceAccountOf, untilRoleIsFilled } from '@ebbtide/tenant-objects';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Groups } from '../groups';
import { FairRelay } from './fair-relay';

const TOKEN_SECONDS = 3_600;
/** Longer than the time that a stopping control plane is given to answer its last requests. */
const LAST_ANSWERS_MS = 7_000;
/** How long a request waits for a control plane to start. Many others may be queued to start before it. */
const HOLD_MS = 10 * 60_000;
/** The wait for a failing control plane, which may recover soon. kubectl's discovery times out after 32 seconds. */
const FAILING_HOLD_MS = 20_000;
/** The wait for a cluster whose wake was refused by a quota. It is long enough for the quota to be checked again. */
const QUOTA_HOLD_MS = 1_500;

/** The connections to one running API server. They have no client certificate, so only the bearer token authenticates. */
export class Upstream {
  readonly url: URL;
  readonly agent: Agent;
  readonly relay = new FairRelay();
  private readonly tokens = new LRUCache<string, string, Grant>({
    max: 100,
    ttl: (TOKEN_SECONDS * 1_000) / 2,
    ignoreFetchAbort: true,
    fetchMethod: (_id, _stale, { context }) => this.requestToken(context),
  });

  constructor(private readonly tenant: Tenant) {
    const { server, serverName, ca } = tenant.api.access;
    this.url = new URL(server);
    this.agent = new Agent({
      servername: serverName,
      keepAlive: true,
      timeout: 60_000,
      secureContext: createSecureContext({ ca }),
    });
    // If the API server's pod disappears with its node, nothing closes these connections.
    void tenant.closed.then(() => setTimeout(() => this.agent.destroy(), LAST_ANSWERS_MS).unref());
  }

  /** A token of the grant's ServiceAccount. It never leaves the gateway. */
  tokenFor(grant: Grant): Promise<string> {
    return this.tokens.forceFetch(grant.id, { context: grant });
  }

  forgetToken(grant: Grant): void {
    if (this.tokens.peek(grant.id)) this.tokens.delete(grant.id);
  }

  private async requestToken(grant: Grant): Promise<string> {
    const { api } = this.tenant;
    const request = (): Promise<{ status: { token: string } }> =>
      api.call('POST', pathOf(ServiceAccounts, serviceAccountOf(grant), 'token'), {
        body: { spec: { expirationSeconds: TOKEN_SECONDS } },
      });
    // The tenant may have deleted the ServiceAccount, and must not be locked out by that.
    const { status } = await request().catch(() => applyGrant(api, grant).then(request));
    await untilRoleIsFilled(api, grant);
    return status.token;
  }
}

@Injectable()
export class Upstreams {
  private readonly upstreams = new WeakMap<Tenant, Upstream>();
  private readonly waiting = new Groups<() => void>();

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {
    const notify = (id: string): void => this.waiting.of(id).forEach((check) => check());
    hosting.clusters.onChange(({ spec }) => notify(spec.id));
    tenants.onConnect(({ clusterId }) => notify(clusterId));
  }

  /**
   * Returns undefined unless the cluster's API server is serving now. A cluster that is still Initializing counts, so
   * that its owner can fix whatever makes the bootstrap manifest fail.
   */
  current(clusterId: string, grant: Grant | undefined): Upstream | undefined {
    const status = this.hosting.cluster(clusterId)?.status;
    const tenant = this.tenants.get(clusterId);
    if (!tenant || tenant.instanceId !== status?.instance?.id) return undefined;
    // A new grant waits for its ServiceAccount and binding.
    const isReady = status.phase === 'Ready' && (!grant || (status.grants?.includes(grant.id) ?? true));
    if (!isReady && status.phase !== 'Initializing') return undefined;
    const upstream = this.upstreams.get(tenant) ?? new Upstream(tenant);
    this.upstreams.set(tenant, upstream);
    return upstream;
  }

  /** Waits for a control plane that is starting or waking. */
  whenServing(clusterId: string, grant: Grant, client: Writable): Promise<Upstream | undefined> {
    return new Promise((resolve) => {
      const since = this.hosting.clock.now();
      let timer: NodeJS.Timeout | undefined;
      const finish = (): void => {
        clearTimeout(timer);
        client.off('close', finish);
        stopWaiting();
        resolve(this.current(clusterId, grant));
      };
      const check = (): void => {
        const cluster = this.hosting.cluster(clusterId);
        if (!cluster || !isInService(cluster) || client.destroyed || this.current(clusterId, grant))
          return finish();
        const { reason } = cluster.status;
        const stuck = reason === 'failing' || this.hosting.observeOnly;
        const holdMs = reason === 'quota' ? QUOTA_HOLD_MS : stuck ? FAILING_HOLD_MS : HOLD_MS;
        clearTimeout(timer);
        timer = setTimeout(finish, Math.max(0, since + holdMs - this.hosting.clock.now()));
      };
      client.once('close', finish);
      const stopWaiting = this.waiting.add(clusterId, check);
      check();
    });
  }
}
