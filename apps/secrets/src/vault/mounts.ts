import { Clock } from '@ebbtide/clock';
import { allOf, KeyedMutex, pollUntil } from '@ebbtide/concurrency';
import { addFinalizer, Hosting, removeFinalizer } from '@ebbtide/hosting';
import {
  Clusters,
  EbbtideError,
  hasVault,
  isDeleting,
  refOf,
  SECRET_LIMITS,
  VAULT_FINALIZER,
  type Cluster,
} from '@ebbtide/sdk';
import { AUTH_MOUNT, layoutOf, VaultError } from '@ebbtide/vault';
import { Injectable } from '@nestjs/common';
import { ClientAuthority } from './client-authority';
import { Vault } from './vault';

const REPAIR_MS = 30 * 60_000;
/** A new mount refuses calls for a moment. */
const MOUNT_READY_MS = 5_000;
/** What it then says. A standby server words the start of the sentence differently. */
const UPGRADING = /from non-versioned to versioned/;
/** Removing a mount deletes each of its entries. */
const UNMOUNT_MS = 60_000;

/** Each cluster's mount, policy and certificate role in the vault. A finalizer keeps the Cluster until they are gone. */
@Injectable()
export class Mounts {
  private readonly mutex = new KeyedMutex();
  private readonly ensuredAt = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly vault: Vault,
    private readonly authority: ClientAuthority,
    private readonly clock: Clock,
  ) {}

  /** Creates or repairs the cluster's mount, policy and role, unless that was done recently. */
  ensure(cluster: Cluster): Promise<void> {
    const { id } = cluster.spec;
    return this.mutex.run(id, async () => {
      const latest = this.hosting.cluster(id) ?? (await this.hosting.confirmCluster(refOf(cluster)));
      if (!latest || isDeleting(latest))
        throw new EbbtideError('conflict', `Cluster ${cluster.metadata.name} is being deleted.`);
      if (!hasVault(latest))
        this.hosting.clusters.observe(
          await addFinalizer(this.hosting.api, Clusters, latest, VAULT_FINALIZER),
        );
      if (this.clock.now() < (this.ensuredAt.get(id) ?? 0) + REPAIR_MS) return;
      await allOf([this.mount(id), this.grantAccess(id)]);
      this.ensuredAt.set(id, this.clock.now());
    });
  }

  /** Makes the next `ensure` check the vault again. */
  invalidate(clusterId: string): void {
    this.ensuredAt.delete(clusterId);
  }

  erase(cluster: Cluster): Promise<void> {
    const { id } = cluster.spec;
    const { mount, policy, role } = layoutOf(id);
    return this.mutex.run(id, async () => {
      const { client } = this.vault;
      this.invalidate(id);
      await client.call('DELETE', `auth/${AUTH_MOUNT}/certs/${role}`);
      await client.call('DELETE', `sys/policies/acl/${policy}`);
      await client.call('DELETE', `sys/mounts/${mount}`, undefined, UNMOUNT_MS);
      await removeFinalizer(this.hosting.api, Clusters, this.hosting.cluster(id) ?? cluster, VAULT_FINALIZER);
    });
  }

  private async mount(id: string): Promise<void> {
    const { client } = this.vault;
    const { mount } = layoutOf(id);
    const unless = (expected: RegExp) => (error: unknown) => {
      if (error instanceof VaultError && expected.test(error.said)) return false;
      throw error;
    };
    const kv = { type: 'kv', options: { version: '2' }, description: 'Ebbtide, format 1' };
    await client.call('POST', `sys/mounts/${mount}`, kv).catch(unless(/already in use|existing mount/));
    const configure = (): Promise<boolean> =>
      client
        .call('POST', `${mount}/config`, { max_versions: SECRET_LIMITS.versions })
        .then(() => true, unless(UPGRADING));
    if (!(await pollUntil(configure, { timeoutMs: MOUNT_READY_MS })))
      throw new EbbtideError('unavailable', "The vault is still creating the cluster's mount. Try again.");
  }

  private async grantAccess(id: string): Promise<void> {
    const { client } = this.vault;
    const { mount, policy, role, client: name } = layoutOf(id);
    const path = {
      [`${mount}/data/*`]: { capabilities: ['read'] },
      [`${mount}/metadata/*`]: { capabilities: ['read', 'list'] },
      'auth/token/lookup-self': { capabilities: ['read'] },
    };
    await client.call('PUT', `sys/policies/acl/${policy}`, { policy: JSON.stringify({ path }) });
    await client.call('POST', `auth/${AUTH_MOUNT}/certs/${role}`, {
      certificate: (await this.authority.read()).cert,
      allowed_dns_sans: [name],
      token_policies: [policy],
      token_no_default_policy: true,
      // ESO logs in for each sync, and the vault stores nothing for a batch token.
      token_type: 'batch',
      token_ttl: '5m',
    });
  }
}
