import { ifAbsent, Nodes, WorkQueue } from '@ebbtide/controller-kit';
import { Tenants } from '@ebbtide/hosting';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { addressesOf, hasAddresses, identityPatch } from './node-identity';
import { Snapshots } from './snapshots';

/** Gives each Node the identity that the snapshot has for it. A Node that is in no snapshot is left alone. */
@Injectable()
export class NodeInitializer implements OnApplicationBootstrap {
  constructor(
    private readonly tenants: Tenants,
    private readonly snapshots: Snapshots,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const queue = new WorkQueue('nodes', this.log, (key) => this.initialize(key).catch(ifAbsent));
    this.tenants.onConnect((tenant) => {
      tenant.watch(Nodes).onChange(({ metadata }) => queue.add(`${tenant.clusterId}/${metadata?.name}`));
    });
    this.snapshots.onChange((clusterId) => {
      for (const { metadata } of this.tenants.get(clusterId)?.watch(Nodes).list() ?? [])
        queue.add(`${clusterId}/${metadata?.name}`);
    });
  }

  private async initialize(key: string): Promise<undefined> {
    const [clusterId = '', name = ''] = key.split('/');
    const tenant = this.tenants.get(clusterId);
    const instance = this.snapshots.of(clusterId)?.instances.find((each) => each.name === name);
    let node = tenant?.watch(Nodes).get(name);
    if (!tenant || !instance || !node) return;
    if (!hasAddresses(node, instance)) {
      node = await tenant.api.patch(
        Nodes,
        { name },
        { status: { addresses: addressesOf(instance) } },
        'status',
      );
    }
    const patch = identityPatch(node, instance);
    if (patch) tenant.watch(Nodes).observe(await tenant.api.patch(Nodes, { name }, patch));
  }
}
