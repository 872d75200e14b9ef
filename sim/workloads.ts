import { ownerReference, type Tenant } from './models/tenant';
import { note, world } from './world';

const namespace = 'default';

/** For the given time, makes a tenant deploy, scale, run jobs, upgrade, and sometimes switch its cluster off. */
export function use(tenant: Tenant, forMs: number): void {
  const { loop, random } = world;
  const apps = random.chance(0.3) ? ['web', 'api'] : ['web'];
  for (const app of apps) deploy(tenant, app);
  for (let left = random.between(1, 4); left > 0; left--)
    loop.after(random.between(0, forMs - 1), () => {
      if (random.chance(0.6)) scale(tenant, random.pick(apps), random.between(0, 4));
      else if (random.chance(0.4)) upgrade(tenant);
      else if (random.chance(0.8)) runJob(tenant);
      else switchOff(tenant, random.between(1_000, 40_000));
    });
}

export function removeWork({ store }: Tenant): void {
  for (const plural of ['poddisruptionbudgets', 'deployments', 'replicasets', 'pods'])
    for (const object of store.list(plural)) store.delete(plural, object);
}

function podSpec(millis: number): object {
  return { containers: [{ name: 'main', resources: { requests: { cpu: `${millis}m` } } }] };
}

/** A Deployment with its ReplicaSet. Each pod asks for so many thousandths of a core. */
export function createDeployment(
  { store }: Tenant,
  app: string,
  millis: number,
  replicas: number,
  volumes?: object[],
): void {
  const labels = { app, 'pod-template-hash': app };
  const metadata = { namespace, name: app, labels };
  const spec = {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...podSpec(millis), volumes } },
  };
  const ownerReferences = ownerReference(store.create('deployments', { kind: 'Deployment', metadata, spec }));
  store.create('replicasets', { kind: 'ReplicaSet', metadata: { ...metadata, ownerReferences }, spec });
}

function deploy(tenant: Tenant, app: string): void {
  const { random } = world;
  createDeployment(tenant, app, random.pick([400, 900, 900, 1_500, 2_500]), 0);
  if (random.chance(0.6))
    tenant.store.create('poddisruptionbudgets', {
      metadata: { namespace, name: app },
      spec: { selector: { matchLabels: { app } }, minAvailable: 0 },
    });
  scale(tenant, app, random.between(1, 3));
}

export function scale({ store, api }: Tenant, app: string, replicas: number): void {
  const ref = { metadata: { namespace, name: app } };
  const minAvailable = Math.max(0, replicas - world.random.pick([0, 1, 1, 1, 1, 1]));
  note(`${api.name} scales ${app} to ${replicas}`);
  for (const plural of ['deployments', 'replicasets']) store.patch(plural, ref, { spec: { replicas } });
  store.patch('poddisruptionbudgets', ref, { spec: { minAvailable } });
}

/** By default, the largest fits no shape. */
export function runJob({ store }: Tenant, millis = [500, 3_000, 6_000, 64_000]): void {
  const { random } = world;
  store.create('pods', {
    metadata: { namespace, name: `job-${random.hex(5)}`, labels: {} },
    spec: { ...podSpec(random.pick(millis)), restartPolicy: 'Never' },
    status: { phase: 'Pending' },
  });
}

/** Every node is then replaced. */
function upgrade({ api, cluster }: Tenant): void {
  note(`${api.name} is upgraded`);
  world.hosting.store.patch('clusters', cluster, { status: { nodeGeneration: world.loop.now } });
}

export function switchOff(tenant: Tenant, forMs: number): void {
  const set = (running: boolean): unknown =>
    world.hosting.store.patch('clusters', tenant.cluster, { spec: { running } });
  note(`${tenant.api.name} is switched off for ${forMs} ms`);
  tenant.wasOff = true;
  set(false);
  world.loop.after(forMs, () => set(true));
}
