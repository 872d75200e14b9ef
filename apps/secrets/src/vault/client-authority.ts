import { Hosting, StoredSecret } from '@ebbtide/hosting';
import {
  certify,
  createAuthority,
  publicKeyOf,
  renewedAuthority,
  type Credential,
  type Subject,
} from '@ebbtide/pki';
import { layoutOf } from '@ebbtide/vault';
import { Injectable } from '@nestjs/common';

/** Long enough to outlast many failed reissues, and short enough that a tenant's copy is soon useless. */
const CERTIFICATE_MS = 86_400_000;

/** The CA that issues the client certificates with which each cluster's ESO logs in to the vault. */
@Injectable()
export class ClientAuthority {
  constructor(private readonly hosting: Hosting) {}

  async read(): Promise<Credential> {
    const { api, namespace } = this.hosting;
    const secret = new StoredSecret<Credential>(namespace, 'vault-client-ca', 'vault-client-ca');
    const stored = await secret.readOrCreate(api, () => createAuthority('ebbtide-vault-clients'));
    const renewed = await renewedAuthority(stored);
    if (renewed !== stored) await secret.write(api, renewed);
    return renewed;
  }

  /** All certificates share one common name, since the vault permanently stores an entity for each name. */
  async certify(clusterId: string, key: string): Promise<string> {
    const hosts = [layoutOf(clusterId).client];
    const subject: Subject = { commonName: 'external-secrets', hosts, usage: 'client' };
    return certify(await this.read(), subject, publicKeyOf(key), CERTIFICATE_MS);
  }
}
