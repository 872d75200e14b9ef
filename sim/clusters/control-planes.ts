import type { KubeClient } from '@ebbtide/controller-kit';
import { messageOf, type Cluster, type ClusterSpec } from '@ebbtide/sdk';
import type { Bootstrap } from '../../apps/control-plane/src/lifecycle/bootstrap';
import type { SharedEtcd } from '../../apps/control-plane/src/etcd/shared-etcd';
import type { Build, Runtime } from '../../apps/control-plane/src/runtime/runtime';
import { checkClusterErasure } from '../checks/erasure';
import type { Tenant } from '../models/tenant';
import { note, world } from '../world';
import { change } from './host';

// What the control-plane service runs its control planes with.

const PLACEMENT = { folder: '/', bind: '::', port: 443, etcdProxy: { script: '', socket: '' } };

export function tenantOf(clusterId: string): Tenant {
  return world.tenants.find(({ cluster }) => cluster.spec.id === clusterId)!;
}

/** Replaces a control plane that runs. Its controllers wait until the service starts them. */
export function startControlPlane(id: string, build: Build): void {
  const { host, loop, random } = world;
  const tenant = tenantOf(id);
  stopControlPlane(id);
  const address = `https://${tenant.api.name}`;
  const instance = { id: String(++host.starts), address, startedAt: Date.now(), build };
  note(`${tenant.api.name}'s control plane starts`);
  host.controlPlanes.set(id, instance);
  loop.after(random.between(200, 1_500), () => {
    if (host.controlPlanes.running.get(id) !== instance) return;
    tenant.api.isUp = true;
    for (const guest of world.guests) guest.report();
  });
}

function stopControlPlane(id: string): void {
  if (!world.host.controlPlanes.running.has(id)) return;
  const tenant = tenantOf(id);
  note(`${tenant.api.name}'s control plane stops`);
  tenant.api.stop();
  tenant.hasControllers = false;
  world.host.controlPlanes.set(id, undefined);
}

export const runtime: Omit<Runtime, 'folderOf' | 'updateFile'> = {
  clusterIds: () => [...world.host.controlPlanes.running.keys()],
  holds: (id) => world.host.controlPlanes.running.has(id),
  instance: (id) => world.host.controlPlanes.running.get(id),
  shortage: () => undefined,
  crashes: () => [],
  onChange: (handler) => world.host.controlPlanes.onChange(handler),
  remove: (id) => change(() => stopControlPlane(id)),
  async start(id, describe) {
    const { build } = await describe(PLACEMENT);
    await change(() => startControlPlane(id, build));
  },
  startControllers(id) {
    tenantOf(id).hasControllers = true;
    tenantOf(id).reconcileSoon();
  },
};

export const etcd: Pick<SharedEtcd, 'open' | 'hasData' | 'belongsTo' | 'erase'> = {
  open: async ({ id }) => ({ endpoint: 'https://etcd', prefix: id, ca: '', cert: '', key: '' }),
  hasData: async ({ id }) => world.host.etcd.has(id),
  async belongsTo({ id }, fingerprint) {
    if (!world.host.etcd.has(id)) world.host.etcd.set(id, fingerprint);
    return world.host.etcd.get(id) === fingerprint;
  },
  erase: ({ id }: ClusterSpec) =>
    change(() => {
      checkClusterErasure(tenantOf(id), 'data');
      world.host.etcd.delete(id);
      tenantOf(id).store.erase();
    }),
};

export const backups = {
  erase: (id: string): Promise<void> => change(() => checkClusterErasure(tenantOf(id), 'backups')),
};

export const storageLimits = { usageOf: (): { limit: number } => ({ limit: 2 ** 28 }) };

/** One request stands for the dozens of a real bootstrap, and fails as they can. */
export const bootstrap: Pick<Bootstrap, 'digest' | 'attempt'> = {
  digest: ({ metadata }) => metadata.uid,
  async attempt(api: KubeClient, { metadata, spec }: Cluster, last) {
    const error = await api.text('/api/v1/namespaces').then(() => undefined, messageOf);
    return {
      at: Date.now(),
      generation: metadata.generation,
      grants: spec.grants.map(({ id }) => id),
      failures: error ? (last?.failures ?? 0) + 1 : 0,
      error,
      revocation: { erased: 0 },
    };
  },
};
