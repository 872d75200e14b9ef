import { securityProblem } from '@ebbtide/etcd';
import { Hosting } from '@ebbtide/hosting';
import { messageOf, type EtcdReport } from '@ebbtide/sdk';
import { Controller, Get } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { SharedEtcd } from './shared-etcd';

@Controller('v1/etcd')
export class EtcdController {
  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly etcd: SharedEtcd,
  ) {}

  /** The etcd of new clusters, and any other in which older clusters remain. */
  @Get()
  list(): Promise<EtcdReport[]> {
    const inUse = this.hosting.clusters.list().map(({ spec }) => spec.store);
    const endpoints = [...new Set([this.settings.storeEndpoint, ...inUse])];
    return Promise.all(endpoints.map((endpoint) => this.reportOn(endpoint)));
  }

  private async reportOn(endpoint: string): Promise<EtcdReport> {
    try {
      const version = await this.etcd.version(endpoint);
      return { endpoint, version, problem: securityProblem(version) };
    } catch (error) {
      return { endpoint, problem: `Check that it runs and can be reached: ${messageOf(error)}` };
    }
  }
}
