import { ClusterRoleBindings, KubeClient, ServiceAccounts } from '@ebbtide/controller-kit';
import { readRecord, StackNetwork, type StackFolder } from '@ebbtide/local-stack';
import type { Credential } from '@ebbtide/pki';
import { StockControlPlane } from '../stock-control-plane';
import { until } from '../until';

/** A stock control plane that guests reach directly on their bridge. */
export class StockForGuests {
  private plane?: StockControlPlane;

  constructor(private readonly stack: StackFolder) {}

  async start(
    signal: AbortSignal,
  ): Promise<{ api: KubeClient; ca: Credential; address: string; port: number }> {
    const network = new StackNetwork(readRecord(this.stack).block);
    const [address, port] = [network.bridgeAddress, network.port('kube-apiserver')];
    // The same short back-off as a tenant's scheduler, or the baseline would be slower than it need be.
    const scheduling = { podMaxBackoffSeconds: 1 };
    this.plane = await StockControlPlane.prepare(this.stack, 'stock', { host: address, port }, scheduling);
    const api = new KubeClient(this.plane.access);
    this.plane.startApiServer();
    await until("the baseline's API server", () => api.isReady(), signal, 100);
    this.plane.startControllers();
    const group = 'rbac.authorization.k8s.io';
    await api.create(ClusterRoleBindings, {
      metadata: { name: 'kube-proxy' },
      roleRef: { apiGroup: group, kind: 'ClusterRole', name: 'system:node-proxier' },
      subjects: [{ apiGroup: group, kind: 'Group', name: 'system:nodes' }],
    });
    await until(
      "the baseline's controllers",
      async () => (await api.get(ServiceAccounts, { namespace: 'default', name: 'default' })) !== undefined,
      signal,
      100,
    );
    return { api, ca: this.plane.ca, address, port };
  }

  async stop(): Promise<void> {
    await this.plane?.stop();
  }
}
