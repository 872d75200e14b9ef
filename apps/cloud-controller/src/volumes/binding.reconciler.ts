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
import { COMPONENT } from '../settings';
import { Snapshots } from '../snapshots/snapshots';
import { watchKinds } from '../sources';
import { nextSteps } from './binding';
import { foldersByNode, isOrphaned } from './scratch';
import { replaceScratchVolume } from './scratch-replacement';
import { referenceTo, type Step, type Storage } from './steps';
import { inBatches, patchIfUnchanged } from './writes';

const KINDS: Kind<KubeObject>[] = [PersistentVolumeClaims, PersistentVolumes, StorageClasses, Nodes];

/** Binds each tenant's PersistentVolumeClaims in place of Kubernetes' own binder, and provisions scratch volumes. */
@Injectable()
export class BindingReconciler {
  constructor(
    hosting: Hosting,
    tenants: Tenants,
    private readonly snapshots: Snapshots,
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
    if (!tenant || !KINDS.every((kind) => tenant.watch(kind).current)) return;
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
      inBatches(nextSteps(storage), (step) => this.applyStep(tenant, step).catch(ifAbsent)),
    ]);
  }

  private annotateFolders(tenant: Tenant, folders: Map<string, string>): Promise<unknown> {
    return allOf(
      tenant
        .watch(Nodes)
        .list()
        .map(async (node) => {
          const { name = '', annotations } = node.metadata ?? {};
          const wanted = folders.get(name) ?? '';
          if (wanted === (annotations?.[SCRATCH.annotation] ?? '')) return;
          const metadata = { annotations: { [SCRATCH.annotation]: wanted } };
          const written = await tenant.api.patch(Nodes, { name }, { metadata }).catch(ifAbsent);
          if (written) tenant.watch(Nodes).observe(written);
        }),
    );
  }

  private async applyStep(tenant: Tenant, step: Step): Promise<unknown> {
    const { api } = tenant;
    switch (step.do) {
      case 'patch-pvc':
        await patchIfUnchanged(tenant, PersistentVolumeClaims, step.pvc, step.patch);
        return step.notice && tenant.recordEvent(COMPONENT, referenceTo(step.pvc), step.notice);
      case 'patch-pv':
        return patchIfUnchanged(tenant, PersistentVolumes, step.pv, step.patch);
      case 'set-pvc-status':
        return patchIfUnchanged(tenant, PersistentVolumeClaims, step.pvc, { status: step.status });
      case 'set-pv-phase':
        return patchIfUnchanged(tenant, PersistentVolumes, step.pv, { status: { phase: step.phase } });
      case 'provision':
        tenant.watch(PersistentVolumes).observe(await api.create(PersistentVolumes, step.pv));
        return tenant.recordEvent(COMPONENT, referenceTo(step.pvc), step.notice);
      case 'release': {
        const { metadata = {}, spec: { claimRef = {} } = {} } = step.pv;
        const pvc = await api.get(PersistentVolumeClaims, claimRef);
        if (
          pvc &&
          pvc.metadata?.uid === claimRef.uid &&
          (pvc.spec?.volumeName ?? metadata.name) === metadata.name
        )
          return;
        await patchIfUnchanged(tenant, PersistentVolumes, step.pv, { status: { phase: 'Released' } });
        return step.discard && api.delete(PersistentVolumes, metadata);
      }
      case 'replace':
        return (
          isOrphaned(step.pv, await this.snapshots.current(tenant.clusterId)) &&
          replaceScratchVolume(tenant, step.pv)
        );
    }
  }
}
