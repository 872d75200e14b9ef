import {
  keyOf,
  MutatingWebhookConfigurations,
  Services,
  ValidatingWebhookConfigurations,
  type Informer,
} from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import { isDeleting, type Kind, type KubeObject } from '@ebbtide/sdk';
import { APIServices, lacksPods, type Extensions, type Subject } from './stuck-objects';

/** Watches a cluster's APIServices, webhooks and Services. Each watch starts only when an object may be stuck on one. */
export class ExtensionWatches {
  private readonly watched = new Set<Kind<KubeObject>>();

  constructor(
    private readonly tenant: Tenant,
    private readonly onChange: () => void,
  ) {}

  /** An informer that has not synced lists nothing, and triggers another plan when it syncs. */
  of({ namespaces = [], workloads = [] }: Subject, hasHelpers: boolean): Extensions {
    const apiServices = namespaces.some(isDeleting) ? this.list(APIServices) : [];
    const configurations =
      hasHelpers && workloads.some(lacksPods)
        ? [...this.list(ValidatingWebhookConfigurations), ...this.list(MutatingWebhookConfigurations)]
        : [];
    return {
      apiServices,
      webhooks: configurations.flatMap(({ webhooks = [] }) => webhooks),
      selectorOf: (service) => this.watch(Services).get(keyOf(service))?.spec?.selector,
    };
  }

  private list<T extends KubeObject>(kind: Kind<T>): T[] {
    return this.watch(kind).list();
  }

  private watch<T extends KubeObject>(kind: Kind<T>): Informer<T> {
    const informer = this.tenant.watch(kind);
    if (this.watched.has(kind)) return informer;
    this.watched.add(kind);
    informer.onChange(this.onChange);
    informer.onCurrent(this.onChange);
    return informer;
  }
}
