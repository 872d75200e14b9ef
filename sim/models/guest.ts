import { UNINITIALIZED_TAINT } from '@ebbtide/controller-kit';
import {
  allocatable,
  Bus,
  COMMON_LABELS,
  DURABLE,
  EbbtideError,
  isHeld,
  providerId,
  shapeLabels,
  type Hardware,
  type NodeClaim,
  type Shape,
} from '@ebbtide/sdk';
import { note, world } from '../world';
import { NODE_MONITOR_MS } from './gateway';
import { merged, stamp, type Stored } from './store';
import { isTrue, type Tenant } from './tenant';

const FOR_CLOUD_CONTROLLER = {
  metadata: { labels: { [DURABLE.nodeLabel]: 'true' } },
  spec: { taints: [{ key: UNINITIALIZED_TAINT, value: 'true', effect: 'NoSchedule' }] },
};

export interface Boot {
  claimUid: string;
  bidder: string;
  accept: string;
  receipt: string;
  token: string;
  hardware: Hardware;
  /** Set if it can't run the node bundle. */
  architecture: string | undefined;
}

/** A VM with its agent: it joins through the real admission, and then reports as a Node. */
export class Guest {
  running = true;
  /** Whether its kubelet works. */
  sound = true;
  admitted = false;
  node: { tenant: Tenant; name: string; since: number } | undefined;

  constructor(readonly boot: Boot) {
    world.guests.push(this);
    note(`${boot.bidder} boots a guest for ${this.claim?.metadata.name}`);
    void this.join();
  }

  get claim(): NodeClaim | undefined {
    return world.hosting.store
      .list<NodeClaim>('nodeclaims')
      .find(({ metadata }) => metadata.uid === this.boot.claimUid);
  }

  end(): void {
    if (!this.running) return;
    note(`${this.boot.bidder} ends a guest of ${this.claim?.metadata.name}`);
    this.running = false;
    this.hang();
  }

  hang(): void {
    this.sound = false;
    world.loop.after(NODE_MONITOR_MS, () => this.report());
  }

  /** Brings its Node's condition up to date. */
  report(): void {
    const store = this.node?.tenant.store;
    const node = store?.get('nodes', { name: this.node?.name });
    const ready = this.sound && world.gateway.upSince !== undefined;
    if (!store || !node || !this.node?.tenant.api.isUp || ready === isTrue(node, 'Ready')) return;
    store.patch('nodes', node, { status: { conditions: [condition(ready)] } });
  }

  private async join(): Promise<void> {
    const { loop, random, gateway } = world;
    const { claimUid, token: workloadToken, hardware, architecture } = this.boot;
    const request = { claimUid, workloadToken, hardware, key: random.hex(64) };
    const bus = await Bus.connect({ url: 'nats://nats' });
    for (let tries = 1; !this.admitted; tries++) {
      await loop.sleep(random.between(1_000, Math.min(8_000 * tries, 30_000)));
      if (!this.running) return;
      if (!gateway.upSince) continue;
      if (architecture) {
        const report = { claimUid, workloadToken, architecture };
        if (await bus.send('ebb.v1.node-market.unsupported-architecture', report).catch(() => false)) return;
        continue;
      }
      const answer = await bus
        .send('ebb.v1.node-market.admit', request)
        .catch((error: EbbtideError) => error);
      if (!(answer instanceof EbbtideError)) this.admitted = true;
      else if (answer.code === 'forbidden') return;
    }
    const clusterId = this.claim?.spec.cluster.id;
    const tenant = world.tenants.find(({ cluster }) => cluster.spec.id === clusterId);
    do await loop.sleep(random.between(500, 4_000));
    while (!gateway.upSince || (this.running && tenant?.api.isUp === false));
    const { claim } = this;
    // The gateway accepts a tunnel only for a NodeClaim whose teardown has not started.
    if (!this.running || !tenant || !claim || !isHeld(claim)) return;
    this.node = { tenant, name: claim.metadata.name, since: loop.now };
    const node = nodeOf(claim, claim.spec.shape);
    tenant.store.create('nodes', tenant.volumes ? merged(node, FOR_CLOUD_CONTROLLER) : node);
    loop.after(random.between(500, 3_000), () => this.report());
  }
}

function condition(ready: boolean): object {
  return { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: stamp() };
}

function nodeOf({ metadata: { name, uid }, spec }: NodeClaim, shape: Shape): Stored {
  const { cpu, memory, pods } = allocatable(shape);
  return {
    metadata: { name, labels: { ...COMMON_LABELS, ...shapeLabels(shape) } },
    spec: { providerID: providerId(spec.cluster.id, uid) },
    status: {
      allocatable: { cpu: `${cpu}m`, memory: `${memory}`, pods: `${pods}` },
      conditions: [condition(false)],
    },
  };
}
