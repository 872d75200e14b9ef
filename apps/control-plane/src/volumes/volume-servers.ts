import { InternalClients } from '@ebbtide/clusters';
import { Hosting } from '@ebbtide/hosting';
import { InstallationKeys } from '@ebbtide/keys';
import { issue, type Credential, type Subject } from '@ebbtide/pki';
import type { ProgramRunner } from '@ebbtide/programs';
import type { Cluster, Volume } from '@ebbtide/sdk';
import { serverNameOf, Transfer } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { serverProgram, serverRunner } from './server-program';

/** Starts and stops volume servers, which only the leader may do, and provides clients for them. */
@Injectable()
export class VolumeServers {
  readonly runner: ProgramRunner;
  private readonly certificates = new Map<string, Credential>();

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly keys: InstallationKeys,
    readonly clients: InternalClients,
  ) {
    this.runner = serverRunner(settings, hosting);
  }

  async run(cluster: Cluster, volume: Volume): Promise<void> {
    const { name } = volume.metadata;
    const { egressCa } = this.keys;
    const subject: Subject = {
      hosts: [serverNameOf(name)],
      organizations: ['ebbtide-volumes'],
      usage: 'server',
    };
    const credential = this.certificates.get(name) ?? (await issue(egressCa, subject));
    this.certificates.set(name, credential);
    const tls = { ...credential, ca: egressCa.cert };
    await this.runner.run(name, serverProgram(this.settings, cluster, volume, tls));
  }

  stop(name: string): Promise<void> {
    this.certificates.delete(name);
    return this.runner.stop(name);
  }

  /** Leases the volume's server for a restore. With this kind of lease, a missing disk is created again. */
  async transfer(volume: Volume): Promise<Transfer> {
    return new Transfer(
      this.hosting.api,
      await this.clients.context(),
      this.hosting.clock,
      volume,
      'restore',
    );
  }
}
