import { join } from 'node:path';
import { ClusterRoleBindings, KubeClient, renderKubeconfig, ServiceAccounts } from '@ebbtide/controller-kit';
import { Daemon, pollUntil, writeAtomically } from '@ebbtide/host';
import { etcdAdmin, readRecord, StackNetwork, type StackFolder } from '@ebbtide/local-stack';
import { createAuthority, generateKeyPair, issue, type Credential } from '@ebbtide/pki';
import { NETWORK } from '@ebbtide/sdk';
import { ensureStackPrograms } from '@ebbtide/toolchain';

const PROGRAMS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;

/** The three stock programs, on the stack's etcd, which guests reach directly on their bridge. */
export class StockControlPlane {
  private readonly folder: string;

  constructor(private readonly stack: StackFolder) {
    this.folder = stack.run('stock');
  }

  async start(
    signal: AbortSignal,
  ): Promise<{ api: KubeClient; ca: Credential; address: string; port: number }> {
    const record = readRecord(this.stack);
    const network = new StackNetwork(record.block);
    const address = network.bridgeAddress;
    const port = network.port('kube-apiserver');
    const ca = await createAuthority('stock');
    const admin = await issue(ca, {
      commonName: 'admin',
      organizations: ['system:masters'],
      usage: 'client',
    });
    const access = { server: `https://${address}:${port}`, ca: ca.cert, ...admin };
    const serving = await issue(ca, { commonName: 'kube-apiserver', hosts: [address], usage: 'server' });
    const etcd = await issue(record.etcdCa, { commonName: 'stock', usage: 'client' });
    const signing = generateKeyPair();
    await (await etcdAdmin(record)).confine('stock', '/stock');

    let files = 0;
    const file = (content: string): string => {
      writeAtomically(join(this.folder, String(++files)), content);
      return join(this.folder, String(files));
    };
    const paths = await ensureStackPrograms();
    const run = (name: (typeof PROGRAMS)[number], args: string[]): void =>
      void this.daemon(name).start({
        program: paths[name],
        args,
        env: {},
        log: join(this.folder, `${name}.log`),
      });
    run('kube-apiserver', [
      `--bind-address=${address}`,
      `--advertise-address=${address}`,
      `--secure-port=${port}`,
      `--tls-cert-file=${file(serving.cert)}`,
      `--tls-private-key-file=${file(serving.key)}`,
      `--client-ca-file=${file(ca.cert)}`,
      `--etcd-servers=https://${network.address('etcd')}`,
      '--etcd-prefix=/stock',
      '--etcd-compaction-interval=0',
      `--etcd-cafile=${file(record.etcdCa.cert)}`,
      `--etcd-certfile=${file(etcd.cert)}`,
      `--etcd-keyfile=${file(etcd.key)}`,
      '--authorization-mode=Node,RBAC',
      `--service-cluster-ip-range=${NETWORK.serviceRange}`,
      '--service-account-issuer=https://stock.invalid',
      `--service-account-key-file=${file(signing.publicKey)}`,
      `--service-account-signing-key-file=${file(signing.privateKey)}`,
    ]);
    const api = new KubeClient(access);
    const until = async (holds: () => Promise<boolean>): Promise<void> => {
      if (!(await pollUntil(holds, { timeoutMs: 60_000, intervalMs: 100, signal })))
        throw new Error("The baseline's control plane did not start.");
    };
    await until(() => api.isReady());
    const kubeconfig = file(renderKubeconfig('stock', access));
    const common = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
    // The same short back-off as a tenant's scheduler, or the baseline would be slower than it need be.
    const scheduler = {
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig },
      podMaxBackoffSeconds: 1,
    };
    run('kube-scheduler', [...common, `--config=${file(JSON.stringify(scheduler))}`]);
    run('kube-controller-manager', [
      ...common,
      `--root-ca-file=${file(ca.cert)}`,
      `--flex-volume-plugin-dir=${this.folder}/no-plugins`,
    ]);
    const group = 'rbac.authorization.k8s.io';
    await api.create(ClusterRoleBindings, {
      metadata: { name: 'kube-proxy' },
      roleRef: { apiGroup: group, kind: 'ClusterRole', name: 'system:node-proxier' },
      subjects: [{ apiGroup: group, kind: 'Group', name: 'system:nodes' }],
    });
    await until(
      async () => (await api.get(ServiceAccounts, { namespace: 'default', name: 'default' })) !== undefined,
    );
    return { api, ca, address, port };
  }

  async stop(): Promise<void> {
    await Promise.all(PROGRAMS.map((name) => this.daemon(name).stop(0)));
  }

  private daemon(name: string): Daemon {
    return new Daemon(join(this.folder, `${name}.pid`));
  }
}
