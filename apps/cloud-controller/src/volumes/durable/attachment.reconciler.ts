import { randomBytes } from 'node:crypto';
import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import { ifAbsent, keyOf, Nodes, Pods, watch } from '@ebbtide/controller-kit';
import { Hosting, requestFor, Tenants, type ClusterController, type Tenant } from '@ebbtide/hosting';
import { isHeld, rentalUid, type Volume } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { areSynced } from '../../informers';
import { patchObject, writeAll } from '../../writes';
import {
  labelChanges,
  misplacedPods,
  pvcNamesOf,
  usersByHandle,
  wantedNode,
  type ClusterNodes,
  type VolumeUser,
} from './attachment';
import { ClusterVolumes } from './cluster-volumes';
import { reschedule } from './rescheduling';

/** Attaches each durable volume to the node of its pods, and keeps pods that share it on that node. */
@Injectable()
export class AttachmentReconciler {
  private readonly controller: ClusterController;
  /** Only the pods of tenants that have a durable volume are watched. */
  private readonly watched = new WeakSet<Tenant>();

  constructor(
    private readonly hosting: Hosting,
    tenants: Tenants,
    private readonly volumes: ClusterVolumes,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    tenants.resumeRecreatingPods();
    this.controller = hosting.controller({
      name: 'volume-attachments',
      watches: [
        ...volumes.sources(),
        watch(
          hosting.nodeClaims,
          ({ spec: { cluster } }) => volumes.of(cluster.id).length > 0 && requestFor(cluster),
        ),
      ],
      reconcile: (clusterId) => this.reconcile(tenants.get(clusterId)),
    });
  }

  private async reconcile(tenant: Tenant | undefined): Promise<undefined> {
    if (!tenant || !this.watchIfNeeded(tenant)) return;
    const storage = this.volumes.storageOf(tenant);
    if (!storage || !areSynced(tenant, [Pods, Nodes])) return;
    const users = usersByHandle(tenant.watch(Pods).list(), storage);
    await allOf([
      writeAll(storage.volumes, (volume) => this.attach(tenant, volume, users.get(volume.spec.handle) ?? [])),
      writeAll(tenant.watch(Nodes).list(), async (node) => {
        const labels = labelChanges(node, storage.volumes);
        if (Object.keys(labels).length > 0)
          await patchObject(tenant, Nodes, node, { metadata: { labels } }).catch(ifAbsent);
      }),
    ]);
  }

  private watchIfNeeded(tenant: Tenant): boolean {
    if (this.watched.has(tenant)) return true;
    if (this.volumes.of(tenant.clusterId).length === 0) return false;
    const add = (): void => this.controller.enqueue(requestFor(tenant.cluster));
    tenant.watch(Pods).onChange((pod) => pvcNamesOf(pod).length > 0 && add());
    tenant.watch(Nodes).onChange(add);
    for (const informer of [tenant.watch(Pods), tenant.watch(Nodes)]) informer.onCurrent(add);
    this.watched.add(tenant);
    return true;
  }

  private async attach(tenant: Tenant, volume: Volume, users: VolumeUser[]): Promise<unknown> {
    const { attachment, lastAttachment, handle } = volume.spec;
    const nodes = this.nodesOf(tenant);
    let wanted = wantedNode(volume, users, nodes);
    if (attachment && wanted !== attachment) {
      // The agent annotates its Node with a mount before the pod starts, but the Node informer may lag the pod
      // informer.
      const latest = await tenant.api.get(Nodes, { name: attachment.node });
      wanted = wantedNode(volume, users, { ...nodes, get: () => latest });
    }
    if (wanted === attachment)
      return allOf(
        misplacedPods(volume, users, nodes).map((pod) =>
          reschedule(tenant, pod, attachment?.node ?? '', this.clock.timestamp()),
        ),
      );

    const last = attachment ?? lastAttachment;
    const id = last?.nodeClaim === wanted?.nodeClaim ? last?.id : randomBytes(10).toString('hex');
    await this.volumes.patch(
      volume,
      wanted
        ? { attachment: { ...wanted, id, since: this.clock.timestamp() }, lastAttachment: null }
        : { attachment: null, lastAttachment: last },
    );
    const fields = { cluster: tenant.clusterId, volume: handle, node: (wanted ?? last)?.node };
    return this.log.info(fields, wanted ? 'A volume was attached' : 'A volume was detached');
  }

  private nodesOf(tenant: Tenant): ClusterNodes {
    const { hosting } = this;
    return {
      get: (name) => tenant.watch(Nodes).get(name),
      nodeClaimOf: (name) => {
        const nodeClaim = hosting.nodeClaims.get(keyOf({ namespace: tenant.cluster.namespace, name }));
        return nodeClaim?.spec.cluster.id === tenant.clusterId && isHeld(nodeClaim)
          ? rentalUid(nodeClaim)
          : undefined;
      },
      hasEnded: (uid) => {
        const nodeClaim = hosting.nodeClaim(uid);
        return nodeClaim !== undefined && !isHeld(nodeClaim);
      },
    };
  }
}
