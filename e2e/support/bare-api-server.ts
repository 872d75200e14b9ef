import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { KubeClient, type KubeAccess } from '@ebbtide/controller-kit';
import { createAuthority, generateKeyPair, issue, type Credential } from '@ebbtide/pki';
import { Daemon } from '@ebbtide/processes';
import { listen } from '@ebbtide/sockets';
import { ensureStackPrograms } from '@ebbtide/toolchain';

const PROGRAMS = ['kube-scheduler', 'kube-apiserver', 'etcd'] as const;

/** A stock API server with an etcd of its own, on the loopback interface. */
export class BareApiServer {
  private readonly folder = mkdtempSync(join(tmpdir(), 'ebbtide-api-server-'));
  private files = 0;
  private ca!: Credential;
  private server = '';
  etcdUrl = '';

  async start(flags: string[] = []): Promise<KubeClient> {
    const [store, peer, port] = await freePorts(3);
    [this.etcdUrl, this.server] = [`http://127.0.0.1:${store}`, `https://127.0.0.1:${port}`];
    await this.run('etcd', [
      `--data-dir=${this.folder}/data`,
      `--listen-client-urls=http://127.0.0.1:${store}`,
      `--advertise-client-urls=http://127.0.0.1:${store}`,
      `--listen-peer-urls=http://127.0.0.1:${peer}`,
      '--unsafe-no-fsync',
    ]);
    const ca = (this.ca = await createAuthority('bare'));
    const serving = await issue(ca, { commonName: 'kube-apiserver', hosts: ['127.0.0.1'], usage: 'server' });
    const signing = generateKeyPair();
    await this.run('kube-apiserver', [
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
      '--service-account-issuer=https://bare.invalid',
      `--service-account-key-file=${this.file(signing.publicKey)}`,
      `--service-account-signing-key-file=${this.file(signing.privateKey)}`,
      '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition',
      '--enable-priority-and-fairness=false',
      ...flags,
    ]);
    const api = new KubeClient(await this.accessOf('admin', ['system:masters']));
    if (!(await pollUntil(() => api.isReady(), { timeoutMs: 60_000, intervalMs: 100 })))
      throw new Error(readFileSync(join(this.folder, 'kube-apiserver.log'), 'utf8').slice(-2_000));
    return api;
  }

  async accessOf(user: string, groups: string[] = []): Promise<KubeAccess> {
    const client = await issue(this.ca, { commonName: user, organizations: groups, usage: 'client' });
    return { server: this.server, ca: this.ca.cert, ...client };
  }

  async run(name: (typeof PROGRAMS)[number], args: string[]): Promise<void> {
    const program = (await ensureStackPrograms())[name];
    this.daemon(name).start({ program, args, env: {}, log: join(this.folder, `${name}.log`) });
  }

  async stop(): Promise<void> {
    await Promise.all(PROGRAMS.map((name) => this.daemon(name).stop(0)));
    rmSync(this.folder, { recursive: true });
  }

  file(content: string): string {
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
