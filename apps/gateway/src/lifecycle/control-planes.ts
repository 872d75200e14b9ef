import { KubeClient } from '@ebbtide/controller-kit';
import { accessSecret, Hosting } from '@ebbtide/hosting';
import { issue } from '@ebbtide/pki';
import { refOf, type Cluster } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { caOf, generateClusterKeys, keysSecret } from '../control-plane/cluster-keys';
import { describeControlPlane, master } from '../control-plane/description';
import { Runtime, type Instance } from '../control-plane/runtime';
import { Store } from '../control-plane/store';
import { InstallationKeys } from '../keys/installation-keys';
import { GatewaySettings } from '../settings';

/** The steps of a cluster's life that touch its keys, its storage and its programs. Each is safe to repeat. */
@Injectable()
export class ControlPlanes {
  private readonly clients = new Map<string, KubeClient>();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly installation: InstallationKeys,
    private readonly runtime: Runtime,
    private readonly store: Store,
  ) {}

  async start(cluster: Cluster): Promise<Instance> {
    const { api } = this.hosting;
    const { spec } = cluster;
    const keys = await keysSecret(refOf(cluster)).readOrCreate(api, async () => {
      if (await this.store.hasData(spec))
        throw new Error('The cluster has stored data, and its keys are missing. Restore their Secret.');
      return generateClusterKeys(spec.id);
    });
    const store = await this.store.open(spec);
    await accessSecret(refOf(cluster)).write(api, {
      ca: keys.caCert,
      ...(await issue(caOf(keys), master('ebbtide'))),
    });
    const { egressListen, advertiseAddress } = this.settings;
    const egress = {
      url: `https://${egressListen.host}:${egressListen.port}`,
      ca: this.installation.egressCa,
    };
    this.disconnect(spec.id);
    return this.runtime.start(spec.id, (placement) =>
      describeControlPlane({ id: spec.id, keys, store, egress, advertiseAddress }, placement),
    );
  }

  /** A client for a control plane that the cluster's status may not name yet. */
  async client(cluster: Cluster, { address }: Instance): Promise<KubeClient> {
    const known = this.clients.get(cluster.spec.id);
    if (known) return known;
    const access = await accessSecret(refOf(cluster)).read(this.hosting.api);
    if (!access) throw new Error('The cluster has no access Secret.');
    const client = new KubeClient({ server: address, ...access });
    this.clients.set(cluster.spec.id, client);
    return client;
  }

  async stop(clusterId: string): Promise<void> {
    this.disconnect(clusterId);
    await this.runtime.remove(clusterId);
  }

  /** The keys go last: data without them could never be opened. */
  async erase(cluster: Cluster): Promise<void> {
    await this.stop(cluster.spec.id);
    await this.store.erase(cluster.spec);
    await accessSecret(refOf(cluster)).delete(this.hosting.api);
    await keysSecret(refOf(cluster)).delete(this.hosting.api);
  }

  private disconnect(clusterId: string): void {
    this.clients.get(clusterId)?.close();
    this.clients.delete(clusterId);
  }
}
