import type { Volume } from '@ebbtide/sdk';
import type { Change } from '../models/store';
import type { Tenant } from '../models/tenant';
import { fail, world } from '../world';
import { leftover } from './end-conditions';

// What may be erased follows from what the owner did, and never from what a resource says.

const CHECK = 'erased only if deleted';

export function checkClusterErasure({ api, isDeleted }: Tenant, what: string): void {
  if (!isDeleted) fail(CHECK, `${api.name} lost its ${what}, and was not deleted.`);
}

/** An image that was never made holds no data. */
export function checkVolumeErasure({ metadata, spec }: Volume): void {
  const { host, tenants } = world;
  if (host.disks.get(metadata.name)?.size === undefined || host.discarded.has(spec.handle)) return;
  const tenant = tenants.find(({ cluster }) => cluster.spec.id === spec.cluster.id)!;
  if (!tenant.isDeleted) fail(CHECK, `${spec.handle} was erased, and its owner had not asked for that.`);
}

/** At each write to the hosting cluster. A cluster's data can't be read without its keys. */
export function checkKeys({ plural, before, after }: Change): void {
  if (plural !== 'secrets' || after) return;
  const tenant = world.tenants.find(
    ({ cluster }) => before?.metadata.name === `cluster-${cluster.spec.id}-keys`,
  );
  if (tenant) checkClusterErasure(tenant, 'keys');
}

/** At each write to the hosting cluster. No precondition can stop a create that arrives after the erasure. */
export function noteLateSecret({ plural, before, after }: Change): void {
  if (plural !== 'secrets' || before || !after || !world.hosting.isAbandoned) return;
  const { name, uid } = after.metadata;
  if (
    world.tenants.some(
      ({ cluster, isDeleted }) => isDeleted && name.startsWith(`cluster-${cluster.spec.id}-`),
    )
  )
    world.host.lateSecrets.add(uid);
}

/** What is left after every cluster has been deleted, if anything is. */
export function remains(): string | undefined {
  const { host, hosting } = world;
  const secrets = hosting.store
    .list('secrets')
    .filter(({ metadata }) => metadata.name.startsWith('cluster-') && !host.lateSecrets.has(metadata.uid));
  const counts = {
    Cluster: hosting.store.list('clusters').length,
    Volume: hosting.store.list('volumes').length,
    "cluster's Secret": secrets.length,
    disk: host.disks.size,
    "cluster's data": host.etcd.size,
    'control plane': host.controlPlanes.running.size,
    'volume server': host.volumeServers.running.size,
  };
  const [left] = Object.entries(counts).find(([, count]) => count > 0) ?? [];
  return left ? `A ${left} is still there.` : leftover();
}
