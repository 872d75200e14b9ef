import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { KubeClient, renderKubeconfig } from '@ebbtide/controller-kit';
import { createAuthority, generateKeyPair, issue } from '@ebbtide/pki';
import { Daemon } from '@ebbtide/processes';
import { listen } from '@ebbtide/sockets';
import { ensureStackPrograms } from '@ebbtide/toolchain';

/** The scheduler profile that has every filter, and scores by node affinity alone. */
export const STEERED = 'steered';

const PROGRAMS = ['kube-scheduler', 'kube-apiserver', 'etcd'] as const;

/** A stock scheduler with an API server and an etcd of its own, on the loopback interface. */
export class Oracle {
  private readonly folder = mkdtempSync(join(tmpdir(), 'ebbtide-oracle-'));
  private files = 0;

  async start(): Promise<KubeClient> {
    const paths = await ensureStackPrograms();
    const run = (name: (typeof PROGRAMS)[number], args: string[]) =>
      this.daemon(name).start({ program: paths[name], args, env: {}, log: join(this.folder, `${name}.log`) });
    const [store, peer, port] = await freePorts(3);
    run('etcd', [
      `--data-dir=${this.folder}/data`,
      `--listen-client-urls=http://127.0.0.1:${store}`,
      `--advertise-client-urls=http://127.0.0.1:${store}`,
      `--listen-peer-urls=http://127.0.0.1:${peer}`,
      '--unsafe-no-fsync',
    ]);
    const ca = await createAuthority('oracle');
    const admin = await issue(ca, {
      commonName: 'admin',
      organizations: ['system:masters'],
      usage: 'client',
    });
    const serving = await issue(ca, { commonName: 'kube-apiserver', hosts: ['127.0.0.1'], usage: 'server' });
    const signing = generateKeyPair();
    run('kube-apiserver', [
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--secure-port=${port}`,
      `--tls-cert-file=${this.file(serving.cert)}`,
      `--tls-private-key-file=${this.file(serving.key)}`,
      `--client-ca-file=${this.file(ca.cert)}`,
      '--anonymous-auth=false',
      `--etcd-servers=http://127.0.0.1:${store}`,
      '--service-cluster-ip-range=10.0.0.0/24',
      '--service-account-issuer=https://oracle.invalid',
      `--service-account-key-file=${this.file(signing.publicKey)}`,
      `--service-account-signing-key-file=${this.file(signing.privateKey)}`,
      '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition',
      '--enable-priority-and-fairness=false',
    ]);
    const access = { server: `https://127.0.0.1:${port}`, ca: ca.cert, ...admin };
    const api = new KubeClient(access);
    if (!(await pollUntil(() => api.isReady(), { timeoutMs: 60_000, intervalMs: 100 })))
      throw new Error(readFileSync(join(this.folder, 'kube-apiserver.log'), 'utf8').slice(-2_000));
    const score = { disabled: [{ name: '*' }], enabled: [{ name: 'NodeAffinity' }] };
    const config = {
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig: this.file(renderKubeconfig('oracle', access)), qps: 5e3, burst: 5e3 },
      leaderElection: { leaderElect: false },
      podMaxBackoffSeconds: 1,
      profiles: [{ schedulerName: 'default-scheduler' }, { schedulerName: STEERED, plugins: { score } }],
    };
    run('kube-scheduler', ['--secure-port=0', `--config=${this.file(JSON.stringify(config))}`]);
    return api;
  }

  async stop(): Promise<void> {
    await Promise.all(PROGRAMS.map((name) => this.daemon(name).stop(0)));
    rmSync(this.folder, { recursive: true });
  }

  private file(content: string): string {
    const path = join(this.folder, String(++this.files));
    writeFileSync(path, content);
    return path;
  }

  private daemon(name: string): Daemon {
    return new Daemon(join(this.folder, `${name}.pid`));
  }
}

async function freePorts(length: number): Promise<number[]> {
  const servers = Array.from({ length }, () => createServer());
  await Promise.all(servers.map((server) => listen(server, { host: '127.0.0.1', port: 0 })));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
  return ports;
}
