import { Clock } from '@ebbtide/clock';
import { Versions } from '@ebbtide/clusters';
import type { EtcdReport, VersionReport } from '@ebbtide/sdk';
import { Controller, Get, UseGuards } from '@nestjs/common';
import { AccountGuard, Admits, Needs } from '../accounts/account.guard';
import { ControlPlaneClient } from '../control-plane/control-plane-client';

@Controller('v1/versions')
@UseGuards(AccountGuard)
export class VersionsController {
  constructor(
    private readonly versions: Versions,
    private readonly controlPlane: ControlPlaneClient,
    private readonly clock: Clock,
  ) {}

  /** Lists the Kubernetes minor versions that the installation knows, oldest first. */
  @Get()
  @Needs('nothing')
  list(): VersionReport[] {
    return this.versions.reports(this.clock.now());
  }

  /** Lists each etcd that holds clusters, with its version and any known flaw of that version. */
  @Get('etcd')
  @Admits('operator')
  listEtcd(): Promise<EtcdReport[]> {
    return this.controlPlane.call('etcd');
  }
}
