import type { Incidents } from '../faults';
import { world } from '../world';
import { startControlPlane, tenantOf } from './control-planes';
import { startServer } from './volume-servers';

export const CLUSTER_INCIDENTS: Incidents = {
  'lost replica'(_, forMs) {
    const replica = world.random.pick(world.services.filter(({ name, label }) => name !== label));
    replica.crash(forMs * 2);
    return replica.label;
  },
  'replaced control plane'() {
    const [id, instance] = world.random.pick([...world.host.controlPlanes.running]) ?? [];
    if (!id || !instance) return undefined;
    startControlPlane(id, instance.build);
    return tenantOf(id).api.name;
  },
  'replaced volume server'() {
    const name = world.random.pick([...world.host.volumeServers.running.keys()]);
    if (name) startServer(name);
    return name;
  },
  'hung kubelet that still writes'() {
    const connections = [...world.host.disks.values()].flatMap((disk) => [...disk.connections]);
    const writer = world.random.pick(connections)?.writer;
    writer?.guest.hang();
    return writer?.node;
  },
};
