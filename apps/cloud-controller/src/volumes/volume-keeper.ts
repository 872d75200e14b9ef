import { allOf } from '@ebbtide/concurrency';
import {
  ifAbsent,
  Nodes,
  PersistentVolumeClaims,
  PersistentVolumes,
  StorageClasses,
} from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import { SCRATCH, type Kind, type KubeObject } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { COMPONENT } from '../settings';
import { Snapshots } from '../snapshots';
import { nextSteps, type Storage } from './binding';
import { renew } from './renewal';
import { foldersByNode, isOrphaned } from './scratch';
import { referenceTo, type Step } from './steps';
import { inBatches, patchIfUnchanged } from './writes';

const KINDS: Kind<KubeObject>[] = [PersistentVolumeClaims, PersistentVolumes, StorageClasses, Nodes];

/** Binds each tenant's volume claims, and provisions its scratch volumes. */
@Injectable()
export class VolumeKeeper implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly snapshots: Snapshots,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('volumes', (clusterId) => this.reconcile(this.tenants.get(clusterId)));
    this.tenants.onConnect((tenant) => {
      const add = (): void => queue.addCluster(tenant.cluster);
      for (const kind of KINDS) {
        tenant.watch(kind).onChange(add);
        tenant.watch(kind).onCurrent(add);
      }
    });
    this.snapshots.onChange((clusterId) => {
      const tenant = this.tenants.get(clusterId);
      if (tenant) queue.addCluster(tenant.cluster);
    });
  }

  private async reconcile(tenant: Tenant | undefined): Promise<undefined> {
    if (!tenant || !KINDS.every((kind) => tenant.watch(kind).current)) return;
    const storage: Storage = {
      claims: tenant.watch(PersistentVolumeClaims).list(),
      volumes: tenant.watch(PersistentVolumes).list(),
      classes: tenant.watch(StorageClasses).list(),
      snapshot: this.snapshots.of(tenant.clusterId),
      hasNode: (name) => tenant.watch(Nodes).get(name) !== undefined,
    };
    // The folders come first, so that the kubelet finds them. A failure stops no other step.
    const folders = this.noteFolders(tenant, foldersByNode(storage));
    await Promise.allSettled([folders]);
    await allOf([folders, inBatches(nextSteps(storage), (step) => this.take(tenant, step).catch(ifAbsent))]);
  }

  private noteFolders(tenant: Tenant, folders: Map<string, string>): Promise<unknown> {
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

  private async take(tenant: Tenant, step: Step): Promise<unknown> {
    const { api } = tenant;
    switch (step.do) {
      case 'patch-claim':
        await patchIfUnchanged(tenant, PersistentVolumeClaims, step.claim, step.patch);
        return step.notice && tenant.tell(COMPONENT, referenceTo(step.claim), step.notice);
      case 'patch-volume':
        return patchIfUnchanged(tenant, PersistentVolumes, step.volume, step.patch);
      case 'set-claim-status':
        return patchIfUnchanged(tenant, PersistentVolumeClaims, step.claim, { status: step.status });
      case 'set-volume-phase':
        return patchIfUnchanged(tenant, PersistentVolumes, step.volume, { status: { phase: step.phase } });
      case 'provision':
        tenant.watch(PersistentVolumes).observe(await api.create(PersistentVolumes, step.volume));
        return tenant.tell(COMPONENT, referenceTo(step.claim), step.notice);
      case 'release': {
        const { metadata = {}, spec: { claimRef = {} } = {} } = step.volume;
        const claim = await api.get(PersistentVolumeClaims, claimRef);
        if (
          claim &&
          claim.metadata?.uid === claimRef.uid &&
          (claim.spec?.volumeName ?? metadata.name) === metadata.name
        )
          return;
        await patchIfUnchanged(tenant, PersistentVolumes, step.volume, { status: { phase: 'Released' } });
        return step.discard && api.delete(PersistentVolumes, metadata);
      }
      case 'renew':
        return (
          isOrphaned(step.volume, await this.snapshots.current(tenant.clusterId)) &&
          renew(tenant, step.volume)
        );
    }
  }
}
