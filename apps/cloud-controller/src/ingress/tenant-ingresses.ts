import * as kit from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import type { Kind, KubeObject, NodeClaim } from '@ebbtide/sdk';
import type { Secret } from 'kubernetes-types/core/v1';
import { backendsOf } from '../backends/backends';
import { withTrustedEndpoints } from '../backends/trusted-endpoints';
import { serviceOf, slicesOf } from '../endpoints';
import { areSynced } from '../informers';
import { serviceNamesOf, type ServiceLookup } from './desired-route';
import { IngressReporter } from './ingress-reporter';

const KINDS: Kind<KubeObject>[] = [
  kit.Ingresses,
  kit.IngressClasses,
  kit.Services,
  kit.EndpointSlices,
  kit.Pods,
];

/** Watches what the Ingresses of one running control plane depend on. */
export class TenantIngresses {
  readonly reporter: IngressReporter;
  private secrets: kit.Informer<Secret> | undefined;

  constructor(
    readonly tenant: Tenant,
    private readonly changed: () => void,
    private readonly watchTlsSecrets: () => kit.Informer<Secret>,
  ) {
    this.reporter = new IngressReporter(tenant);
    const ingresses = tenant.watch(kit.Ingresses);
    const using = ingresses.index((ingress) =>
      serviceNamesOf(ingress).map((name) => kit.keyOf({ namespace: ingress.metadata?.namespace, name })),
    );
    const inNamespace = ingresses.index(({ metadata }) => metadata?.namespace ?? '');
    ingresses.onChange(changed);
    tenant.watch(kit.IngressClasses).onChange(changed);
    tenant.watch(kit.Services).onChange(({ metadata }) => using(kit.keyOf(metadata)).length > 0 && changed());
    tenant.watch(kit.EndpointSlices).onChange((slice) => using(serviceOf(slice)).length > 0 && changed());
    // An EndpointSlice can name a pod before the pod informer shows it on its node.
    tenant.watch(kit.Pods).onChange(({ metadata, spec }, { previous }) => {
      if (spec?.nodeName !== previous?.spec?.nodeName && inNamespace(metadata?.namespace ?? '').length > 0)
        changed();
    });
    for (const kind of KINDS) tenant.watch(kind).onCurrent(changed);
  }

  get isSynced(): boolean {
    return areSynced(this.tenant, KINDS);
  }

  /** Secrets are watched only once an Ingress names one. */
  tlsSecrets(): kit.Informer<Secret> {
    if (this.secrets) return this.secrets;
    const secrets = (this.secrets = this.watchTlsSecrets());
    secrets.onChange(this.changed);
    secrets.onCurrent(this.changed);
    void this.tenant.closed.then(() => secrets.stop());
    return secrets;
  }

  services(nodeClaims: readonly NodeClaim[]): ServiceLookup {
    const { tenant } = this;
    return {
      get: (namespace, name) => tenant.watch(kit.Services).get(kit.keyOf({ namespace, name })),
      backendsOf: ({ metadata }, port) => {
        const slices = slicesOf(tenant, kit.keyOf(metadata)) ?? [];
        return backendsOf(
          withTrustedEndpoints(slices, (pod) => tenant.watch(kit.Pods).get(kit.keyOf(pod)), nodeClaims),
          port,
        );
      },
    };
  }
}
