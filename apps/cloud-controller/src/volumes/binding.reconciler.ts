import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import {
  ifAbsent,
  Nodes,
  PersistentVolumeClaims,
  PersistentVolumes,
  StorageClasses,
  watch,
} from '@ebbtide/controller-kit';
import { Hosting, requestFor, Tenants, type Tenant } from '@ebbtide/hosting';
import { SCRATCH, type Kind, type KubeObject } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Snapshots } from '../snapshots/snapshots';
import { areSynced, watchKinds } from '../informers';
import { patchIfUnchanged, patchObject, writeAll } from '../writes';
import { applyWrite } from './apply-write';
import { nextSteps } from './binding';
import { foldersByNode, isOrphaned } from './scratch';
import { replaceScratchVolume } from './scratch-replacement';
import type { Step, Storage } from './steps';

const KINDS: Kind<KubeObject>[] = [PersistentVolumeClaims, PersistentVolumes, StorageClasses, Nodes];

/** Binds each tenant's PersistentVolumeClaims in place of Kubernetes' own binder, and provisions scratch volumes. */
@Injectable()
export class BindingReconciler {
  constructor(
    hosting: Hosting,
    tenants: Tenants,
    private readonly snapshots: Snapshots,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'volumes',
      for: tenants.inEach((tenant) => watchKinds(tenant, KINDS)),
      watches: [
        watch(snapshots, (clusterId) => {
          const tenant = tenants.get(clusterId);
          return tenant && requestFor(tenant.cluster);
        }),
      ],
      reconcile: (clusterId) => this.reconcile(tenants.get(clusterId)),
    });
  }

  private async reconcile(tenant: Tenant | undefined): Promise<undefined> {
    if (!tenant || !areSynced(tenant, KINDS)) return;
    const storage: Storage = {
      pvcs: tenant.watch(PersistentVolumeClaims).list(),
      pvs: tenant.watch(PersistentVolumes).list(),
      classes: tenant.watch(StorageClasses).list(),
      snapshot: this.snapshots.of(tenant.clusterId),
      hasNode: (name) => tenant.watch(Nodes).get(name) !== undefined,
    };
    // Annotate the Nodes first, so that the folders exist for the kubelet. If that fails, the other steps still run.
    const folders = this.annotateFolders(tenant, foldersByNode(storage));
    await Promise.allSettled([folders]);
    await allOf([
      folders,
      writeAll(nextSteps(storage), (step) => this.applyStep(tenant, step).catch(ifAbsent)),
    ]);
  }

  private annotateFolders(tenant: Tenant, folders: Map<string, string>): Promise<unknown> {
    return writeAll(tenant.watch(Nodes).list(), async (node) => {
      const wanted = folders.get(node.metadata?.name ?? '') ?? '';
      if (wanted === (node.metadata?.annotations?.[SCRATCH.annotation] ?? '')) return;
      const metadata = { annotations: { [SCRATCH.annotation]: wanted } };
      await patchObject(tenant, Nodes, node, { metadata }).catch(ifAbsent);
    });
  }

  private async applyStep(tenant: Tenant, step: Step): Promise<unknown> {
    switch (step.do) {
      case 'release': {
        const { metadata = {}, spec: { claimRef = {} } = {} } = step.pv;
        const pvc = await tenant.api.get(PersistentVolumeClaims, claimRef);
        const mayUsePv = (pvc?.spec?.volumeName ?? metadata.name) === metadata.name;
        if (pvc && pvc.metadata?.uid === claimRef.uid && mayUsePv) return;
        await patchIfUnchanged(tenant, PersistentVolumes, step.pv, { status: { phase: 'Released' } });
        return step.discard && tenant.api.delete(PersistentVolumes, metadata);
      }
      case 'replace': {
        const snapshot = await this.snapshots.current(tenant.clusterId);
        return isOrphaned(step.pv, snapshot) && replaceScratchVolume(tenant, step.pv, this.clock.timestamp());
      }
      default:
        return applyWrite(tenant, step);
    }
  }
}
