import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting, isUnchanged, removeFinalizer } from '@ebbtide/hosting';
import { ifInvalid } from '@ebbtide/market';
import { Infras, isDeleting } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Requesters } from '../accounts/requesters';
import { NodeMarketSettings } from '../settings';
import { InfraRecords, isPublished, PUBLISHED, recordOf } from './infra-record';
import { Rentals } from './rentals';

/** Mirrors each Infra into its owner's repository, where the operator has switched that on. */
@Injectable()
export class InfraPublisher implements OnLeading {
  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly requesters: Requesters,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('infra-records', (id) => this.mirror(id));
    this.rentals.infras.onChange(({ spec }) => queue.addCluster(spec.cluster));
  }

  private async mirror(clusterId: string): Promise<Requeue> {
    const infra = this.rentals.infraOf(clusterId);
    if (!infra || !isPublished(infra)) return;
    const owner = await this.requesters.of(infra.spec.account);
    if (isDeleting(infra) || !this.settings.publishInfra) {
      await owner.delete(InfraRecords, clusterId);
      return void (await removeFinalizer(this.hosting.api, Infras, infra, PUBLISHED));
    }
    const standing = await this.requesters.reader.find(owner.did, InfraRecords, clusterId).catch(ifInvalid);
    if (!isUnchanged(standing?.value, recordOf(infra)))
      await owner.overwrite(InfraRecords, clusterId, recordOf(infra));
    return undefined;
  }
}
