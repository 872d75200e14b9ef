import { allOf } from '@ebbtide/concurrency';
import type { Tenant } from '@ebbtide/hosting';
import type { Kind, KubeObject } from '@ebbtide/sdk';
import pLimit from 'p-limit';

const WRITES_AT_ONCE = 20;

/** Writes every item, a few at a time, and then rejects if any write failed. */
export function writeAll<T, R>(items: readonly T[], write: (item: T) => Promise<R>): Promise<R[]> {
  const limit = pLimit(WRITES_AT_ONCE);
  return allOf(items.map((item) => limit(write, item)));
}

/** A merge patch. One with a `status` is sent to the status subresource. */
export type Patch = { metadata?: object } & Record<string, unknown>;

/** Patches an object in a tenant's cluster, and caches the result so that the next reconcile sees it. */
export async function patchObject<T extends KubeObject>(
  tenant: Tenant,
  kind: Kind<T>,
  { metadata = {} }: T,
  patch: Patch,
): Promise<T> {
  const written = await tenant.api.patch(kind, metadata, patch, patch.status ? 'status' : undefined);
  return tenant.watch(kind).observe(written);
}

/** Like `patchObject`, but fails if the object has changed since it was read. */
export function patchIfUnchanged<T extends KubeObject>(
  tenant: Tenant,
  kind: Kind<T>,
  object: T,
  patch: Patch,
): Promise<T> {
  const metadata = { ...patch.metadata, resourceVersion: object.metadata?.resourceVersion };
  return patchObject(tenant, kind, object, { ...patch, metadata });
}
