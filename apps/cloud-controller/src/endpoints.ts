import { EndpointSlices, keyOf } from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import type { EndpointSlice } from 'kubernetes-types/discovery/v1';

const indexes = new WeakMap<Tenant, (service: string) => EndpointSlice[]>();

/** The key of the slice's Service, as `namespace/name`. */
export function serviceOf({ metadata }: EndpointSlice): string {
  return keyOf({ namespace: metadata?.namespace, name: metadata?.labels?.['kubernetes.io/service-name'] });
}

/** A Service's EndpointSlices, or undefined until their informer has synced. */
export function slicesOf(tenant: Tenant, service: string): EndpointSlice[] | undefined {
  const slices = tenant.watch(EndpointSlices);
  const index = indexes.get(tenant) ?? slices.index(serviceOf);
  indexes.set(tenant, index);
  return slices.current ? index(service) : undefined;
}
