import { ClusterAddress, type VolumeReport } from '@ebbtide/sdk';
import { Controller, Get, UseGuards } from '@nestjs/common';
import { Account, AccountGuard, Needs } from '../accounts/account.guard';
import { Addressed } from '../clusters/parameters';
import { Shares } from '../clusters/shares';
import { clusterRoute, ControlPlaneClient } from '../control-plane/control-plane-client';

@Controller('v1/clusters/:name')
@UseGuards(AccountGuard)
export class VolumesController {
  constructor(
    private readonly shares: Shares,
    private readonly controlPlane: ControlPlaneClient,
  ) {}

  /** Lists the cluster's PersistentVolumeClaims, and its durable volumes that have none. It does not wake the cluster. */
  @Get('volumes')
  @Needs('view')
  async list(@Account() account: string, @Addressed() { name }: ClusterAddress): Promise<VolumeReport[]> {
    const { spec, metadata } = await this.shares.visible(account, name);
    return this.controlPlane.call(`${clusterRoute(spec.account, metadata.name)}/volumes`);
  }
}
