import { FINALIZER } from '@ebbtide/hosting';
import { Bus, DURABLE, homeNamespace, LABELS, messageOf, refOf, type Cluster } from '@ebbtide/sdk';
import { MAIN_VERSION } from '@ebbtide/settings';
import { Tenant } from '../models/tenant';
import { createDeployment, runJob, scale, switchOff } from '../workloads';
import { note, world } from '../world';
import { Mounts, PVC_PROTECTION } from './mounts';
import { Request } from './requests';

const namespace = 'default';
const PVC = { namespace, name: 'data' };

/** A new cluster, whose control plane has never run. Its site and its database are already stored. */
export function createTenant(account: string, name: string): Tenant {
  const { random, hosting } = world;
  const id = random.hex(20);
  const chosen = {
    idleAfter: random.pick(['15s', '30s', '90s', '4m']),
    sleepAfter: random.pick(['5s', '20s']),
    scaling: { hold: random.pick(['0s', '10s']), maxNodes: 4, nodeLifetime: '24h' },
  };
  const reclaimPolicy = random.pick(['Delete', 'Retain']);
  note(`${name} has ${JSON.stringify({ ...chosen, reclaimPolicy })}`);
  const grants = [{ name: 'owner', id: random.hex(20), role: 'admin' }];
  const labels = { [LABELS.clusterId]: id };
  const tenant = new Tenant(
    hosting.store.create('clusters', {
      metadata: { namespace: homeNamespace(account), name, labels, finalizers: [FINALIZER] },
      spec: { id, account, running: true, version: MAIN_VERSION, grants, ...chosen },
      status: { phase: 'Initializing' },
    }) as Cluster,
  );
  tenant.api.stop();
  tenant.hasControllers = false;
  tenant.volumes = new Mounts(tenant);
  const storageClassName = DURABLE.storageClass;
  tenant.store.create('storageclasses', {
    metadata: { name: storageClassName },
    provisioner: DURABLE.driver,
    reclaimPolicy,
  });
  tenant.store.create('persistentvolumeclaims', {
    metadata: { ...PVC, finalizers: [PVC_PROTECTION] },
    spec: { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    status: { phase: 'Pending' },
  });
  createDeployment(tenant, 'web', random.pick([400, 1_500]), 1);
  createDeployment(tenant, 'db', 100, random.pick([1, 1, 2]), [
    { name: 'data', persistentVolumeClaim: { claimName: PVC.name } },
  ]);
  return tenant;
}

/** For the given time, visits the site, changes the workloads, and may stop or delete the cluster. */
export function useCluster(tenant: Tenant, forMs: number, requests: Request[]): void {
  const { loop, random } = world;
  const kubectl = (act: () => void): unknown => requests.push(new Request(tenant, 'KubernetesAPI', act));
  const visit = (): unknown => requests.push(new Request(tenant, 'Ingress', () => undefined));
  const actions = [
    visit,
    visit,
    visit,
    () => kubectl(() => scale(tenant, 'web', random.between(1, 3))),
    () => kubectl(() => restartDatabase(tenant)),
    () => kubectl(() => (random.chance(0.5) ? runJob(tenant, [500, 3_000]) : deleteDatabase(tenant))),
    () => void hibernate(tenant),
    () => (random.chance(0.7) ? switchOff(tenant, random.between(1_000, 40_000)) : deleteCluster(tenant)),
  ];
  for (let left = random.between(3, 9); left > 0; left--)
    loop.after(random.between(0, forMs - 1), random.pick(actions));
}

export function deleteCluster(tenant: Tenant): void {
  note(`${tenant.api.name} is deleted`);
  tenant.isDeleted = true;
  world.hosting.store.delete('clusters', tenant.cluster);
}

/** As `ebb cluster sleep` does. */
async function hibernate({ api, cluster }: Tenant): Promise<void> {
  const bus = await Bus.connect({ url: 'nats://nats' });
  const answer = await bus
    .send('ebb.v1.scaler.hibernate', { cluster: refOf(cluster) })
    .then(() => 'done', messageOf);
  note(`${api.name} was told to sleep: ${answer}`);
}

function restartDatabase({ api, store }: Tenant): void {
  note(`${api.name} restarts its database`);
  for (const pod of store.list('pods')) if (pod.metadata.labels?.app === 'db') store.delete('pods', pod);
}

function deleteDatabase(tenant: Tenant): void {
  const { api, store } = tenant;
  const pvc = store.get('persistentvolumeclaims', PVC);
  if (!pvc) return;
  note(`${api.name} deletes its database`);
  scale(tenant, 'db', 0);
  if (store.list('storageclasses')[0]!.reclaimPolicy === 'Delete')
    world.host.discarded.add(`pvc-${pvc.metadata.uid}`);
  store.delete('persistentvolumeclaims', pvc);
}
