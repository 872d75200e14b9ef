import { allOf } from '@ebbtide/concurrency';
import { EtcdAdmin, type EtcdData, type EtcdHistory } from '@ebbtide/etcd';
import { issue, RENEWAL_AGE_MS, type Credential } from '@ebbtide/pki';
import type { ClusterSpec } from '@ebbtide/sdk';
import { Health } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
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
  private readonly admins = new LRUCache<string, Promise<EtcdAdmin>>({ max: 1_000, ttl: RENEWAL_AGE_MS });

  constructor(
    private readonly settings: ControlPlaneSettings,
    health: Health,
  ) {
    this.authority = { cert: settings.storeCaCert, key: settings.storeCaKey };
    health.probe('etcd', PROBE_MS, async () => {
      const admin = await this.admin(settings.storeEndpoint);
      await admin.checkVersion();
      await admin.history.revision();
    });
  }

  async open({ id, store }: ClusterSpec): Promise<TenantEtcdAccess> {
    const admin = await this.admin(store);
    await allOf([admin.checkVersion(), admin.confine(userOf(id), prefixOf(id))]);
    const credential = await issue(this.authority, { commonName: userOf(id), usage: 'client' });
    return { endpoint: store, prefix: prefixOf(id), ca: this.authority.cert, ...credential };
  }

  async hasData({ id, store }: ClusterSpec): Promise<boolean> {
    return (await (await this.admin(store)).countKeys(prefixOf(id))) > 0;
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
    await (await this.admin(store)).erase(userOf(id), prefixOf(id));
  }

  /** Root access to the etcd that holds a cluster. The cluster's own keys start with `prefixOf(id)` and a slash. */
  async data({ store }: Pick<ClusterSpec, 'store'>): Promise<EtcdData> {
    return (await this.admin(store)).data;
  }

  async history({ store }: Pick<ClusterSpec, 'store'>): Promise<EtcdHistory> {
    return (await this.admin(store)).history;
  }

  private admin(endpoint: string): Promise<EtcdAdmin> {
    const known = this.admins.get(endpoint);
    if (known) return known;
    const admin = issue(this.authority, { organizations: ['ebbtide-gateway'], usage: 'client' }).then(
      (credential) =>
        new EtcdAdmin({
          endpoint,
          ca: this.authority.cert,
          ...credential,
          password: this.settings.storePassword,
        }),
    );
    this.admins.set(endpoint, admin);
    return admin;
  }
}

function userOf(id: string): string {
  return `tenant-${id}`;
}

export function prefixOf(id: string): string {
  return `/tenants/${id}`;
}
