import { OwnedClusters, VolumeCache } from '@ebbtide/clusters';
import type { VolumeReport } from '@ebbtide/sdk';
import { Controller, Get, Param } from '@nestjs/common';
import { prefixOf, SharedEtcd } from '../etcd/shared-etcd';
import { volumeReports } from './reports';
import { readPvcs } from './stored-pvcs';

@Controller('v1/accounts/:account/clusters/:name/volumes')
export class VolumeReportsController {
  constructor(
    private readonly clusters: OwnedClusters,
    private readonly etcd: SharedEtcd,
    private readonly volumes: VolumeCache,
  ) {}

  @Get()
  async list(@Param('account') account: string, @Param('name') name: string): Promise<VolumeReport[]> {
    const { spec } = await this.clusters.get(account, name);
    const pvcs = await readPvcs(await this.etcd.data(spec), prefixOf(spec.id));
    const volumes = this.volumes.ofCluster(spec.id);
    return volumeReports(pvcs, volumes, (volume) => this.volumes.attachmentOf(volume)?.node);
  }
}
