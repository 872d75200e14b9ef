import type { SecureContext } from 'node:tls';
import { InstallationKeys } from '@ebbtide/keys';
import { RENEWAL_AGE_MS } from '@ebbtide/pki';
import type { Volume } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import { clientContext, VolumeServerClient } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';

/** The name in the certificate of the control-plane service's HTTPS API, whatever its address. */
export const CONTROL_PLANE_SERVER_NAME = 'control-plane.ebbtide.invalid';

/** The client certificate with which a service calls volume servers and the control-plane service. */
@Injectable()
export class InternalClients {
  private readonly contexts = new LRUCache<'ours', SecureContext>({
    max: 1,
    ttl: RENEWAL_AGE_MS,
    fetchMethod: () => clientContext(this.keys.egressCa),
  });

  constructor(private readonly keys: InstallationKeys) {}

  context(): Promise<SecureContext> {
    return this.contexts.forceFetch('ours');
  }

  async ofVolume({ metadata }: Volume, address: HostPort): Promise<VolumeServerClient> {
    return new VolumeServerClient(metadata.name, address, await this.context());
  }
}
