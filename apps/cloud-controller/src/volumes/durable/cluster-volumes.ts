import {
  afterSync,
  PersistentVolumeClaims,
  PersistentVolumes,
  StorageClasses,
  watch,
  type Informer,
  type Source,
} from '@ebbtide/controller-kit';
import { Hosting, requestFor, Tenants, type ClusterRequest, type Tenant } from '@ebbtide/hosting';
import { Volumes, type Kind, type KubeObject, type Volume } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { areSynced, watchKinds } from '../../informers';
import { DurableStorage } from './storage';

const STORAGE_KINDS: Kind<KubeObject>[] = [PersistentVolumeClaims, PersistentVolumes, StorageClasses];

/** The informer of the hosting cluster's Volume resources, indexed by cluster. */
@Injectable()
export class ClusterVolumes {
  readonly informer: Informer<Volume>;
  readonly of: (clusterId: string) => Volume[];

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {
    this.informer = hosting.watch(Volumes);
    this.of = this.informer.index(({ spec }) => spec.cluster.id);
  }

  /** Undefined until all the informers that it reads have synced. */
  storageOf(tenant: Tenant): DurableStorage | undefined {
    if (!this.informer.current || !areSynced(tenant, STORAGE_KINDS)) return undefined;
    return new DurableStorage(
      tenant.watch(PersistentVolumeClaims).list(),
      tenant.watch(PersistentVolumes).list(),
      tenant.watch(StorageClasses).list(),
      this.of(tenant.clusterId),
    );
  }

  /** A merge patch that fails if the Volume has changed since it was read. */
  async patch({ metadata }: Volume, spec: object): Promise<void> {
    const body = { metadata: { resourceVersion: metadata.resourceVersion }, spec };
    this.informer.observe(await this.hosting.api.patch(Volumes, metadata, body));
  }

  /** These request a reconcile of each running cluster whose storage may have changed. */
  sources(): Source<ClusterRequest>[] {
    const ifRunning = (clusterId: string): ClusterRequest[] => {
      const tenant = this.tenants.get(clusterId);
      return tenant ? [requestFor(tenant.cluster)] : [];
    };
    return [
      watch(this.informer, ({ spec }) => ifRunning(spec.cluster.id)),
      afterSync(this.informer, () => this.hosting.clusters.list().flatMap(({ spec }) => ifRunning(spec.id))),
      this.tenants.inEach((tenant) => watchKinds(tenant, STORAGE_KINDS)),
    ];
  }
}
