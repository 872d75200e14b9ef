import { deleteInNamespace, egressAddressOf, Versions } from '@ebbtide/clusters';
import { Clock } from '@ebbtide/clock';
import { allOf, pollUntil } from '@ebbtide/concurrency';
import { KubeClient } from '@ebbtide/controller-kit';
import { accessSecret, conditionOf, Hosting, isUnchanged, TENANT_SERVER_NAME } from '@ebbtide/hosting';
import {
  areKeysValid,
  caOf,
  generateClusterKeys,
  InstallationKeys,
  keysFingerprint,
  keysFor,
  keysSecret,
  trustedCas,
  type ClusterKeys,
} from '@ebbtide/keys';
import { refOf, SERVICES_USER, type Cluster } from '@ebbtide/sdk';
import { urlOf } from '@ebbtide/sockets';
import { Injectable } from '@nestjs/common';
import { CertificateCache } from '../certificate-cache';
import { describeControlPlane, systemMastersSubject } from '../description/description';
import { SharedEtcd } from '../etcd/shared-etcd';
import { Runtime, type Build } from '../runtime/runtime';
import { ControlPlaneSettings } from '../settings';
import { StorageLimitReconciler } from '../storage/storage-limit.reconciler';

const SLOW_READYZ_CHECKS = [
  'poststarthook/priority-and-fairness-config-producer',
  'poststarthook/rbac/bootstrap-roles',
  'poststarthook/scheduling/bootstrap-system-priority-classes',
];

const SLOW_CHECKS_TIMEOUT_MS = 3_000;

/** Starts, probes, stops and erases control planes, including their keys and etcd data. Each method is idempotent. */
@Injectable()
export class ControlPlanes {
  private readonly certificates: CertificateCache;
  private readonly clients = new Map<string, { instanceId: string | undefined; client: KubeClient }>();

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly installation: InstallationKeys,
    private readonly runtime: Runtime,
    private readonly etcd: SharedEtcd,
    private readonly versions: Versions,
    private readonly storageLimits: StorageLimitReconciler,
    clock: Clock,
  ) {
    this.certificates = new CertificateCache(clock);
  }

  async start(cluster: Cluster, build: Build): Promise<void> {
    const { id } = cluster.spec;
    this.versions.bundleOf(build.version);
    const [keys, etcd] = await allOf([this.publishAccess(cluster, build), this.etcd.open(cluster.spec)]);
    const egress = { url: urlOf('https', egressAddressOf(this.settings)), ca: this.installation.egressCa };
    const { restriction, limit: storageLimit } = this.storageLimits.usageOf(cluster);
    this.disconnect(id);
    const { network } = cluster.spec;
    const own = { id, build, network, keys, etcd, egress, restriction, storageLimit };
    const inputs = { ...this.settings, ...own, certificates: this.certificates };
    await this.runtime.start(id, (placement) => describeControlPlane(inputs, placement));
  }

  /** A client for the running control plane, even if the Cluster's status does not have its address yet. */
  async client(cluster: Cluster): Promise<KubeClient> {
    const { id } = cluster.spec;
    const instance = this.runtime.instance(id);
    const known = this.clients.get(id);
    if (known && known.instanceId === instance?.id) return known.client;
    this.disconnect(id);
    const client = await this.connect(cluster, instance?.address);
    if (!client) throw new Error('The API server has no address yet, or its access Secret is missing.');
    this.clients.set(id, { instanceId: instance?.id, client });
    return client;
  }

  /** Skips the slow `/readyz` checks if this version has run before: they only recreate objects that are already stored. */
  async isReady(cluster: Cluster): Promise<boolean> {
    if (!this.runtime.instance(cluster.spec.id)?.address) return false;
    const hasRun = conditionOf(cluster, 'TenantBootstrapped') && !cluster.status.upgrade;
    return (await this.client(cluster)).isReady(hasRun ? SLOW_READYZ_CHECKS : []);
  }

  /** Waits for the skipped checks first, since the controller manager needs them and would poll only once a second. */
  async startControllers(cluster: Cluster): Promise<void> {
    const { id } = cluster.spec;
    const [client, instance] = [await this.client(cluster), this.runtime.instance(id)];
    void pollUntil(() => client.isReady(), { timeoutMs: SLOW_CHECKS_TIMEOUT_MS, intervalMs: 40 }).then(() => {
      if (this.runtime.instance(id)?.id === instance?.id) this.runtime.startControllers(id);
    });
  }

  /**
   * Whether an API server with this cluster's keys answers at the address in the status. Other programs there don't
   * count.
   */
  async hasUnmanagedApiServer(cluster: Cluster): Promise<boolean> {
    const client = await this.connect(cluster, cluster.status.instance?.address);
    const answers = await client?.text('/livez/ping', 5_000).then(Boolean, () => false);
    client?.close();
    return answers ?? false;
  }

  async stop(clusterId: string): Promise<void> {
    this.disconnect(clusterId);
    await this.runtime.remove(clusterId);
  }

  /** The cluster's keys are deleted last, since data that outlived them could never be decrypted. */
  async erase(cluster: Cluster): Promise<void> {
    await this.etcd.erase(cluster.spec);
    await deleteInNamespace(this.hosting.api, cluster.metadata.namespace, async () => {
      await accessSecret(refOf(cluster)).delete(this.hosting.api);
      await keysSecret(refOf(cluster)).delete(this.hosting.api);
    });
  }

  /** Writes the Secret with which the services call the API server. Returns the keys from which it was made. */
  private async publishAccess(cluster: Cluster, build: Build): Promise<ClusterKeys> {
    const keys = await this.keysOf(cluster, build);
    const credential = await this.certificates.issue(caOf(keys), systemMastersSubject(SERVICES_USER));
    await accessSecret(refOf(cluster)).write(this.hosting.api, { ca: trustedCas(keys), ...credential });
    return keys;
  }

  private async keysOf(cluster: Cluster, build: Build): Promise<ClusterKeys> {
    const { api } = this.hosting;
    const { spec } = cluster;
    const secret = keysSecret(refOf(cluster));
    const stored = await secret.readOrCreate(api, async () => {
      if (await this.etcd.hasData(spec))
        throw new Error('The cluster has stored data, and its keys are missing. Restore their Secret.');
      return generateClusterKeys(spec.id);
    });
    if (!areKeysValid(stored)) throw new Error("The cluster's keys are damaged. Restore their Secret.");
    if (!(await this.etcd.belongsTo(spec, keysFingerprint(stored))))
      throw new Error("The cluster's keys are not those of its stored data. Restore their Secret.");
    const keys = await keysFor(spec.id, build, stored);
    if (!isUnchanged(stored, keys)) await secret.write(api, keys);
    return keys;
  }

  private async connect(cluster: Cluster, server: string | undefined): Promise<KubeClient | undefined> {
    const access = await accessSecret(refOf(cluster)).read(this.hosting.api);
    return access && server
      ? new KubeClient({ server, serverName: TENANT_SERVER_NAME, ...access })
      : undefined;
  }

  private disconnect(clusterId: string): void {
    this.clients.get(clusterId)?.client.close();
    this.clients.delete(clusterId);
  }
}
