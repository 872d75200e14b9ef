import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import { EtcdAdmin, type EtcdData, type EtcdHistory } from '@ebbtide/etcd';
import { issue, RENEWAL_AGE_MS, type Credential } from '@ebbtide/pki';
import type { ClusterSpec } from '@ebbtide/sdk';
import { Health } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { CertificateCache } from '../certificate-cache';
import { ControlPlaneSettings } from '../settings';

/** How a tenant's API server reaches its part of the shared etcd. */
export interface TenantEtcdAccess extends Credential {
  endpoint: string;
  prefix: string;
  ca: string;
}

const PROBE_MS = 5_000;

/** The shared etcd, in which each cluster has its own prefix and its own user, confined to it. */
@Injectable()
export class SharedEtcd {
  private readonly authority: Credential;
  private readonly certificates: CertificateCache;
  private readonly admins = new LRUCache<string, Promise<EtcdAdmin>>({
    max: 1_000,
    ttl: RENEWAL_AGE_MS,
    memoMethod: (endpoint) => this.connect(endpoint),
  });

  constructor(
    private readonly settings: ControlPlaneSettings,
    health: Health,
    clock: Clock,
  ) {
    this.certificates = new CertificateCache(clock);
    this.authority = { cert: settings.storeCaCert, key: settings.storeCaKey };
    health.probe('etcd', PROBE_MS, async () => {
      const admin = await this.admins.memo(settings.storeEndpoint);
      await admin.checkVersion();
      await admin.history.revision();
    });
  }

  async open({ id, store }: ClusterSpec): Promise<TenantEtcdAccess> {
    const admin = await this.admins.memo(store);
    await allOf([admin.checkVersion(), admin.confine(userOf(id), prefixOf(id))]);
    const credential = await this.certificates.issue(this.authority, {
      commonName: userOf(id),
      usage: 'client',
    });
    return { endpoint: store, prefix: prefixOf(id), ca: this.authority.cert, ...credential };
  }

  async version(endpoint: string): Promise<string> {
    return (await this.admins.memo(endpoint)).version();
  }

  async hasData({ id, store }: ClusterSpec): Promise<boolean> {
    return (await (await this.admins.memo(store)).countKeys(prefixOf(id))) > 0;
  }

  /** Whether the cluster's data was written with the cluster keys of this fingerprint. The first call records it. */
  async belongsTo(spec: ClusterSpec, fingerprint: string): Promise<boolean> {
    const data = await this.data(spec);
    const key = `${prefixOf(spec.id)}/ebbtide/keys`;
    const recorded = await data.get(key);
    if (!recorded) await data.put(key, fingerprint);
    return !recorded || recorded.toString() === fingerprint;
  }

  async erase({ id, store }: ClusterSpec): Promise<void> {
    await (await this.admins.memo(store)).erase(userOf(id), prefixOf(id));
  }

  /** Root access to the etcd that holds a cluster. The cluster's own keys start with `prefixOf(id)` and a slash. */
  async data({ store }: Pick<ClusterSpec, 'store'>): Promise<EtcdData> {
    return (await this.admins.memo(store)).data;
  }

  async history({ store }: Pick<ClusterSpec, 'store'>): Promise<EtcdHistory> {
    return (await this.admins.memo(store)).history;
  }

  private async connect(endpoint: string): Promise<EtcdAdmin> {
    const { authority, settings } = this;
    const credential = await issue(authority, { organizations: ['ebbtide-gateway'], usage: 'client' });
    return new EtcdAdmin({ endpoint, ca: authority.cert, ...credential, password: settings.storePassword });
  }
}

function userOf(id: string): string {
  return `tenant-${id}`;
}

export function prefixOf(id: string): string {
  return `/tenants/${id}`;
}
