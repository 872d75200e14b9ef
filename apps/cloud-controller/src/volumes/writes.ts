import { allOf } from '@ebbtide/concurrency';
import type { Tenant } from '@ebbtide/hosting';
import type { Kind, KubeObject } from '@ebbtide/sdk';

const WRITES_AT_ONCE = 20;

/** Does the work for every item, and then rejects if any failed. */
export async function inBatches<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const started: Promise<unknown>[] = [];
  for (let start = 0; start < items.length; start += WRITES_AT_ONCE) {
    const batch = items.slice(start, start + WRITES_AT_ONCE).map(work);
    started.push(...batch);
    await Promise.allSettled(batch);
  }
  await allOf(started);
}

/** A merge patch that fails if the object has changed since it was read. */
export async function patchIfUnchanged<T extends KubeObject>(
  tenant: Tenant,
  kind: Kind<T>,
  { metadata = {} }: T,
  change: { metadata?: object; status?: unknown },
): Promise<void> {
  const body = { ...change, metadata: { ...change.metadata, resourceVersion: metadata.resourceVersion } };
  tenant
    .watch(kind)
    .observe(await tenant.api.patch(kind, metadata, body, change.status ? 'status' : undefined));
}
