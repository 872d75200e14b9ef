import { isDeepStrictEqual } from 'node:util';
import {
  EndpointSlices,
  ifAbsent,
  keyOf,
  MutatingWebhookConfigurations,
  Services,
  ValidatingWebhookConfigurations,
} from '@ebbtide/controller-kit';
import { allOf } from '@ebbtide/host';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import type { Kind, KubeObject } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { slicesOf } from '../endpoints';
import { canBlock, conditionsFor, type Backing, type Webhook } from './exemptions';

type Configuration = KubeObject & { webhooks?: Webhook[] };

const KINDS: Kind<Configuration>[] = [ValidatingWebhookConfigurations, MutatingWebhookConfigurations];
/** The API server limits what an expression may cost. */
const MAX_BACKINGS = 32;

/** Keeps a tenant's webhooks from standing in the way of its nodes, and of their own pods. */
@Injectable()
export class WebhookKeeper implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('webhooks', (clusterId) => this.reconcile(this.tenants.get(clusterId)));
    this.tenants.onConnect((tenant) => {
      const add = (): void => {
        if (KINDS.some((kind) => tenant.watch(kind).list().length > 0)) queue.addCluster(tenant.cluster);
      };
      for (const kind of [...KINDS, Services, EndpointSlices]) {
        const informer = tenant.watch<KubeObject>(kind);
        informer.onChange(add);
        informer.onCurrent(add);
      }
    });
  }

  private async reconcile(tenant: Tenant | undefined): Promise<undefined> {
    if (!tenant || ![Services, EndpointSlices].every((kind) => tenant.watch<KubeObject>(kind).current))
      return;
    const configurations = KINDS.flatMap((kind) =>
      tenant
        .watch(kind)
        .list()
        .map((object) => ({ kind, object })),
    );
    const backings = backingsOf(
      tenant,
      configurations.flatMap(({ object }) => object.webhooks ?? []),
    );
    await allOf(
      configurations.map(async ({ kind, object: { metadata = {}, webhooks: present = [] } }) => {
        const webhooks = present.map((webhook) => ({
          ...webhook,
          matchConditions: conditionsFor(webhook, isDown(tenant, webhook), backings),
        }));
        if (
          webhooks.every((each, index) =>
            isDeepStrictEqual(each.matchConditions, present[index]?.matchConditions ?? []),
          )
        )
          return;
        // Not an apply, which would make us an owner of each webhook, so that the tenant's own apply could remove none.
        const patch = { metadata: { resourceVersion: metadata.resourceVersion }, webhooks };
        const written = await tenant.api.patch(kind, metadata, patch).catch(ifAbsent);
        if (written) tenant.watch(kind).observe(written);
      }),
    );
  }
}

function isDown(tenant: Tenant, { clientConfig: { service } }: Webhook): boolean {
  if (!service) return false;
  const endpoints = slicesOf(tenant, keyOf(service))?.flatMap((slice) => slice.endpoints ?? []);
  return !endpoints?.some(({ conditions }) => conditions?.ready !== false);
}

function backingsOf(tenant: Tenant, webhooks: Webhook[]): Backing[] {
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
    .slice(0, MAX_BACKINGS);
}
