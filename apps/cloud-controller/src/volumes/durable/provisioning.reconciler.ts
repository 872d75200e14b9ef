import { ifAbsent } from '@ebbtide/controller-kit';
import { createVolume, Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import { isDeleting, Volumes } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { writeAll } from '../../writes';
import { applyWrite } from '../apply-write';
import { ClusterVolumes } from './cluster-volumes';
import { provisioningSteps, type ProvisioningStep } from './provisioning';

/** Provisions, resizes and reclaims each tenant's durable volumes. */
@Injectable()
export class ProvisioningReconciler {
  constructor(
    private readonly hosting: Hosting,
    tenants: Tenants,
    private readonly volumes: ClusterVolumes,
  ) {
    hosting.controller({
      name: 'volume-provisioning',
      watches: volumes.sources(),
      reconcile: (clusterId) => this.reconcile(tenants.get(clusterId)),
    });
  }

  private async reconcile(tenant: Tenant | undefined): Promise<undefined> {
    const storage = tenant && this.volumes.storageOf(tenant);
    if (storage)
      await writeAll(provisioningSteps(storage), (step) => this.applyStep(tenant, step).catch(ifAbsent));
  }

  private async applyStep(tenant: Tenant, step: ProvisioningStep): Promise<unknown> {
    const { api } = this.hosting;
    switch (step.do) {
      case 'create-volume': {
        const cluster = this.hosting.cluster(tenant.clusterId);
        if (!cluster || isDeleting(cluster)) return;
        return this.volumes.informer.observe(await createVolume(api, cluster, step.spec));
      }
      case 'patch-volume':
        return this.volumes.patch(step.volume, step.spec);
      case 'erase-volume':
        return api.delete(Volumes, step.volume.metadata);
      default:
        return applyWrite(tenant, step);
    }
  }
}
