import type { SecureContext } from 'node:tls';
import { Hosting } from '@ebbtide/hosting';
import { issue, RENEWAL_AGE_MS, type Credential } from '@ebbtide/pki';
import type { ProgramRunner } from '@ebbtide/programs';
import type { Cluster, Volume } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import { clientContext, serverNameOf, Transfer, VolumeServerClient } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { InstallationKeys } from '../keys/installation-keys';
import { GatewaySettings } from '../settings';
import { serverProgram, serverRunner } from './server-program';

/** Starts and stops Volumes' servers, which only the leader does, and calls them. */
@Injectable()
export class VolumeServers {
  readonly runner: ProgramRunner;
  private readonly certificates = new Map<string, Credential>();
  private readonly contexts = new LRUCache<'ours', SecureContext>({
    max: 1,
    ttl: RENEWAL_AGE_MS,
    fetchMethod: () => clientContext(this.keys.egressCa),
  });

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly keys: InstallationKeys,
  ) {
    this.runner = serverRunner(settings, hosting);
  }

  async run(cluster: Cluster, volume: Volume): Promise<void> {
    const { name } = volume.metadata;
    const { egressCa } = this.keys;
    const credential =
      this.certificates.get(name) ??
      (await issue(egressCa, {
        hosts: [serverNameOf(name)],
        organizations: ['ebbtide-volumes'],
        usage: 'server',
      }));
    this.certificates.set(name, credential);
    await this.runner.run(
      name,
      serverProgram(this.settings, cluster, volume, { ...credential, ca: egressCa.cert }),
    );
  }

  stop(name: string): Promise<void> {
    this.certificates.delete(name);
    return this.runner.stop(name);
  }

  context(): Promise<SecureContext> {
    return this.contexts.forceFetch('ours');
  }

  async clientOf({ metadata }: Volume, address: HostPort): Promise<VolumeServerClient> {
    return new VolumeServerClient(metadata.name, address, await this.context());
  }

  /** For a restore, so a disk that is missing is made anew. */
  async transfer(volume: Volume): Promise<Transfer> {
    return new Transfer(this.hosting.api, await this.context(), volume, 'restore');
  }
}
