import { isDeepStrictEqual } from 'node:util';
import { Clock } from '@ebbtide/clock';
import {
  EndpointSlices,
  ifAbsent,
  keyOf,
  MutatingWebhookConfigurations,
  Services,
  ValidatingWebhookConfigurations,
  type Requeue,
} from '@ebbtide/controller-kit';
import { Hosting, requestFor, Tenants, type Tenant } from '@ebbtide/hosting';
import type { Kind, KubeObject } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import type { MatchCondition } from 'kubernetes-types/admissionregistration/v1';
import { LRUCache } from 'lru-cache';
import { slicesOf } from '../endpoints';
import { areSynced, watchKinds } from '../informers';
import { patchIfUnchanged, writeAll } from '../writes';
import { canBlock, conditionsFor, type Webhook, type WebhookPods } from './exemptions';

type Configuration = KubeObject & { webhooks?: Webhook[] };

const KINDS: Kind<Configuration>[] = [ValidatingWebhookConfigurations, MutatingWebhookConfigurations];
/** The API server limits the cost of a CEL expression. */
const MAX_BACKENDS = 32;
/** If our condition has to be added this often in ten minutes, another controller is assumed to be removing it. */
const MAX_RESTORATIONS = 3;
const RESTORATION_INTERVAL_MS = 5_000;

/** Adds a match condition to a tenant's webhooks, so that they block neither new nodes nor their own pods. */
@Injectable()
export class WebhookReconciler {
  /** By webhook configuration: how often our condition had to be added, and when that last happened. */
  private readonly restorations = new LRUCache<string, { count: number; at: number }>({
    max: 10_000,
    ttl: 600_000,
  });
  constructor(
    hosting: Hosting,
    tenants: Tenants,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'webhooks',
      for: tenants.inEach((tenant) =>
        watchKinds(
          tenant,
          [...KINDS, Services, EndpointSlices],
          () => KINDS.some((kind) => tenant.watch(kind).list().length > 0) && requestFor(tenant.cluster),
        ),
      ),
      reconcile: (clusterId) => this.reconcile(tenants.get(clusterId)),
    });
  }

  private async reconcile(tenant: Tenant | undefined): Promise<Requeue> {
    if (!tenant || !areSynced(tenant, [Services, EndpointSlices])) return;
    const configurations = KINDS.flatMap((kind) =>
      Array.from(tenant.watch(kind).list(), (object) => ({ kind, object })),
    );
    const webhooks = configurations.flatMap(({ object }) => object.webhooks ?? []);
    const backends = backendsOf(tenant, webhooks);
    const requeues = await writeAll(configurations, ({ kind, object }) =>
      this.exempt(tenant, kind, object, backends),
    );
    return requeues.find(Boolean);
  }

  private async exempt(
    tenant: Tenant,
    kind: Kind<Configuration>,
    object: Configuration,
    backends: WebhookPods[],
  ): Promise<Requeue> {
    const { metadata = {}, webhooks: present = [] } = object;
    const webhooks = present.map((webhook) => ({
      ...webhook,
      matchConditions: conditionsFor(webhook, isDown(tenant, webhook), backends),
    }));
    const conditionsOf = (all: Webhook[]): MatchCondition[][] =>
      all.map(({ matchConditions = [] }) => matchConditions);
    if (isDeepStrictEqual(conditionsOf(webhooks), conditionsOf(present))) return;
    if (conditionsOf(webhooks).flat().length > conditionsOf(present).flat().length) {
      const key = `${tenant.clusterId}/${kind.plural}/${metadata.name ?? ''}`;
      const { count = 0, at = 0 } = this.restorations.get(key) ?? {};
      if (count >= MAX_RESTORATIONS) {
        // Stop fighting the other controller while the webhook is up. The condition matters only while it is down.
        if (!present.some((webhook) => canBlock(webhook) && isDown(tenant, webhook))) return;
        if (this.clock.now() < at + RESTORATION_INTERVAL_MS) return { at: at + RESTORATION_INTERVAL_MS };
      }
      this.restorations.set(key, { count: count + 1, at: this.clock.now() });
    }
    // Server-side apply would make us a co-owner of each webhook, and the tenant's own apply could then not remove one.
    await patchIfUnchanged(tenant, kind, object, { webhooks }).catch(ifAbsent);
  }
}

function isDown(tenant: Tenant, { clientConfig: { service } }: Webhook): boolean {
  if (!service) return false;
  const endpoints = slicesOf(tenant, keyOf(service))?.flatMap((slice) => slice.endpoints ?? []);
  return !endpoints?.some(({ conditions }) => conditions?.ready !== false);
}

function backendsOf(tenant: Tenant, webhooks: Webhook[]): WebhookPods[] {
  const keys = webhooks
    .filter(canBlock)
    .flatMap(({ clientConfig: { service } }) => (service ? [keyOf(service)] : []));
  return [...new Set(keys)]
    .sort()
    .flatMap((key) => {
      const { metadata, spec } = tenant.watch(Services).get(key) ?? {};
      const selector = spec?.selector ?? {};
      return metadata?.namespace && Object.keys(selector).length > 0
        ? [{ namespace: metadata.namespace, selector }]
        : [];
    })
    .slice(0, MAX_BACKENDS);
}
