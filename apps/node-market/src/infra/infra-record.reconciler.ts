import { watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, isUnchanged, removeFinalizer, requestFor } from '@ebbtide/hosting';
import { ifInvalid } from '@ebbtide/market';
import { Infras, isDeleting } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Requesters } from '../accounts/requesters';
import { Rentals } from '../rentals/rentals';
import { NodeMarketSettings } from '../settings';
import { InfraRecords, isPublished, PUBLISHED, recordOf } from './infra-record';

/** Mirrors each Infra into its owner's atproto repository, if the operator has enabled that. */
@Injectable()
export class InfraRecordReconciler {
  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly requesters: Requesters,
  ) {
    hosting.controller({
      name: 'infra-records',
      for: watch(rentals.infras, ({ spec }) => requestFor(spec.cluster)),
      reconcile: (id) => this.reconcile(id),
    });
  }

  private async reconcile(clusterId: string): Promise<Requeue> {
    const infra = this.rentals.infraOf(clusterId);
    if (!infra || !isPublished(infra)) return;
    const owner = await this.requesters.of(infra.spec.account);
    if (isDeleting(infra) || !this.settings.publishInfra) {
      await owner.delete(InfraRecords, clusterId);
      return void (await removeFinalizer(this.hosting.api, Infras, infra, PUBLISHED));
    }
    const existing = await this.requesters.reader.find(owner.did, InfraRecords, clusterId).catch(ifInvalid);
    if (!isUnchanged(existing?.value, recordOf(infra)))
      await owner.overwrite(InfraRecords, clusterId, recordOf(infra));
    return undefined;
  }
}
