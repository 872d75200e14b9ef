import { Clock } from '@ebbtide/clock';
import { createSavedPods, Events, Informer, KubeClient, watch, type Source } from '@ebbtide/controller-kit';
import { refOf, type ClusterRef, type Kind, type KubeObject } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { ObjectReference } from 'kubernetes-types/core/v1';
import { requestFor, type ClusterController } from './cluster-controller';
import { Hosting } from './hosting';
import { accessSecret } from './stored-secrets';

/** The name to verify in a tenant API server's certificate, which is issued before the pod's address is known. */
export const TENANT_SERVER_NAME = 'kubernetes';

export interface EventContent {
  reason: string;
  message: string;
  type?: 'Warning';
}

/** A client and informers for one running tenant control plane. They are closed when that control plane stops. */
export class Tenant {
  private readonly closing = Promise.withResolvers<undefined>();
  /** Resolves when this control plane has stopped or been replaced. */
  readonly closed: Promise<void> = this.closing.promise;
  private readonly informers = new Map<Kind<KubeObject>, Informer<KubeObject>>();

  constructor(
    readonly cluster: ClusterRef,
    readonly instanceId: string,
    readonly api: KubeClient,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  get clusterId(): string {
    return this.cluster.id;
  }

  /** The informer for a kind. The first call starts it. */
  watch<T extends KubeObject>(kind: Kind<T>): Informer<T> {
    const informer =
      this.informers.get(kind) ?? new Informer<KubeObject>(this.api, kind, this.log, this.clock);
    this.informers.set(kind, informer);
    return informer as unknown as Informer<T>;
  }

  /** Stops the informer of a kind that is no longer served or needed. */
  unwatch(kind: Kind<KubeObject>): void {
    this.informers.get(kind)?.stop();
    this.informers.delete(kind);
  }

  /** Writes an Event, which `kubectl events` shows. */
  async recordEvent(
    component: string,
    about: ObjectReference,
    { reason, message, type }: EventContent,
  ): Promise<void> {
    const now = this.clock.timestamp();
    await this.api.create(Events, {
      metadata: { namespace: about.namespace ?? 'default', generateName: `${component}-` },
      involvedObject: about,
      source: { component },
      type: type ?? 'Normal',
      reason,
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    });
  }

  close(): void {
    for (const informer of this.informers.values()) informer.stop();
    this.api.close();
    this.closing.resolve(undefined);
  }
}

/** Keeps a connection to each cluster whose control plane runs, and to no other. */
@Injectable()
export class Tenants {
  private readonly connected = new Map<string, Tenant>();
  private readonly handlers: ((tenant: Tenant) => void)[] = [];
  private readonly savedPods: ClusterController;

  constructor(
    private readonly hosting: Hosting,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    hosting.onEveryReplica({
      name: 'tenants',
      for: watch(hosting.clusters, ({ spec }) => spec.id),
      reconcile: (id) => this.connect(id),
    });
    this.savedPods = hosting.controller({
      name: 'saved-pods',
      reconcile: async (id) => {
        const tenant = this.get(id);
        return void (tenant && (await createSavedPods(tenant.api)));
      },
    });
  }

  get(clusterId: string): Tenant | undefined {
    return this.connected.get(clusterId);
  }

  require(clusterId: string): Tenant {
    const tenant = this.get(clusterId);
    if (!tenant) throw new Error("The cluster's control plane is not running.");
    return tenant;
  }

  /** Calls the handler for each present connection, and then for each new one. */
  onConnect(handler: (tenant: Tenant) => void): void {
    this.handlers.push(handler);
    for (const tenant of this.connected.values()) handler(tenant);
  }

  /** A service that uses `recreatePod` calls this once, so that its leader finishes any that a crash interrupted. */
  resumeRecreatingPods(): void {
    this.onConnect(({ cluster }) => this.savedPods.enqueue(requestFor(cluster)));
  }

  /** A source made of the sources in each cluster that is connected, now or later. */
  inEach<R>(sourcesOf: (tenant: Tenant) => Source<R> | Source<R>[]): Source<R> {
    return (enqueue) =>
      this.onConnect((tenant) => [sourcesOf(tenant)].flat().forEach((source) => source(enqueue)));
  }

  private async connect(id: string): Promise<undefined> {
    const cluster = this.hosting.cluster(id);
    const instance = cluster?.status.instance;
    if (this.connected.get(id)?.instanceId === instance?.id) return;
    this.connected.get(id)?.close();
    this.connected.delete(id);
    if (!cluster || !instance) return;
    const access = await accessSecret(refOf(cluster)).read(this.hosting.api);
    if (!access) throw new Error('The cluster has no access Secret.');
    const api = new KubeClient({ server: instance.address, serverName: TENANT_SERVER_NAME, ...access });
    const tenant = new Tenant(refOf(cluster), instance.id, api, this.log, this.clock);
    this.connected.set(id, tenant);
    for (const handler of this.handlers) handler(tenant);
  }
}
