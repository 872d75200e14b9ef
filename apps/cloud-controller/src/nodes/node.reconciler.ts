import { Clock } from '@ebbtide/clock';
import { ifAbsent, keyOf, Nodes, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, requestFor, Tenants, type ClusterRequest, type Tenant } from '@ebbtide/hosting';
import { NodeClaims, type Instance } from '@ebbtide/sdk';
import { Log, traced, traceOf } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Node } from 'kubernetes-types/core/v1';
import { Snapshots } from '../snapshots/snapshots';
import { patchObject } from '../writes';
import { deleteAt, instanceOf } from './node-deletion';
import { addressesOf, hasAddresses, identityPatch } from './node-identity';

/** Initializes each Node from node-market's instance snapshot, and deletes a Node whose guest is gone. */
@Injectable()
export class NodeReconciler {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly snapshots: Snapshots,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'nodes',
      for: tenants.inEach((tenant) => watch(tenant.watch(Nodes), (node) => requestOf(tenant, node))),
      watches: [
        watch(snapshots, (clusterId) => {
          const tenant = tenants.get(clusterId);
          const nodes = tenant?.watch(Nodes).list() ?? [];
          return tenant && nodes.map((node) => requestOf(tenant, node));
        }),
      ],
      reconcile: (key) => this.reconcile(key).catch(ifAbsent),
    });
  }

  private async reconcile(key: string): Promise<Requeue> {
    const [clusterId = '', name = ''] = key.split('/');
    const tenant = this.tenants.get(clusterId);
    const snapshot = this.snapshots.of(clusterId);
    const node = tenant?.watch(Nodes).get(name);
    if (!tenant || !snapshot || !node) return;
    const instance = instanceOf(node, snapshot);
    if (instance?.name === name) return this.initialize(tenant, node, instance);
    const at = deleteAt(node, snapshot);
    if (at === undefined) return;
    return at > this.clock.now() ? { at } : this.remove(tenant, node);
  }

  private async initialize(tenant: Tenant, node: Node, instance: Instance): Promise<undefined> {
    const ref = { name: instance.name };
    const addressed = hasAddresses(node, instance)
      ? node
      : await tenant.api.patch(Nodes, ref, { status: { addresses: addressesOf(instance) } }, 'status');
    const patch = identityPatch(addressed, instance);
    if (!patch) return;
    await patchObject(tenant, Nodes, node, patch);
    const nodeClaim = this.hosting.nodeClaims.get(keyOf({ namespace: tenant.cluster.namespace, ...ref }));
    const fields = { cluster: tenant.clusterId, claim: instance.name };
    traced(traceOf(nodeClaim), () => this.log.info(fields, 'A Node was given its identity'));
  }

  /** The cached snapshot may lag the stored one, which may lag the NodeClaim, so both are read again first. */
  private async remove({ api, clusterId }: Tenant, node: Node): Promise<undefined> {
    const { name, uid } = node.metadata ?? {};
    const namespace = this.hosting.cluster(clusterId)?.metadata.namespace;
    if (!namespace) return;
    const { spec, status } = (await this.hosting.api.get(NodeClaims, { namespace, name })) ?? {};
    if (spec?.cluster.id === clusterId && status?.teardown !== 'Done' && status?.phase !== 'Lost') return;
    if (deleteAt(node, await this.snapshots.current(clusterId)) === undefined) return;
    await api.delete(Nodes, { name, uid });
    this.log.info({ cluster: clusterId, node: name }, 'Deleted a Node whose guest is gone');
  }
}

function requestOf({ cluster }: Tenant, { metadata }: Node): ClusterRequest {
  return requestFor(cluster, metadata?.name ?? '');
}
