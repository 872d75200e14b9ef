import { join } from 'node:path';
import { renderKubeconfig, type KubeAccess } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/files';
import { etcdAdmin, readRecord, StackNetwork, type StackFolder } from '@ebbtide/local-stack';
import { createAuthority, generateKeyPair, issue, type Credential } from '@ebbtide/pki';
import { Daemon } from '@ebbtide/processes';
import { NETWORK } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import { ensureStackPrograms } from '@ebbtide/toolchain';

const PROGRAMS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
type Program = (typeof PROGRAMS)[number];

/** The three stock programs with default settings but no leader election, on a stack's etcd. */
export class StockControlPlane {
  private constructor(
    readonly ca: Credential,
    readonly access: KubeAccess,
    private readonly folder: string,
    private readonly commands: Record<Program, { program: string; args: string[] }>,
  ) {}

  /** Makes its keys, its files and its etcd user, and starts nothing. `scheduling` is the scheduler's configuration. */
  static async prepare(
    stack: StackFolder,
    name: string,
    { host, port }: HostPort,
    scheduling: object = {},
  ): Promise<StockControlPlane> {
    const record = readRecord(stack);
    const network = new StackNetwork(record.block);
    const ca = await createAuthority(name);
    const admin = await issue(ca, {
      commonName: 'admin',
      organizations: ['system:masters'],
      usage: 'client',
    });
    const access = { server: `https://${host}:${port}`, ca: ca.cert, ...admin };
    const serving = await issue(ca, { commonName: 'kube-apiserver', hosts: [host], usage: 'server' });
    const etcd = await issue(record.etcdCa, { commonName: name, usage: 'client' });
    const signing = generateKeyPair();
    await (await etcdAdmin(record)).confine(name, `/${name}`);

    const folder = stack.run(name);
    let files = 0;
    const file = (content: string): string => {
      writeAtomically(join(folder, String(++files)), content);
      return join(folder, String(files));
    };
    const kubeconfig = file(renderKubeconfig(name, access));
    const controller = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
    const scheduler = {
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig },
      ...scheduling,
    };
    const paths = await ensureStackPrograms();
    return new StockControlPlane(ca, access, folder, {
      'kube-apiserver': {
        program: paths['kube-apiserver'],
        args: [
          `--bind-address=${host}`,
          `--advertise-address=${network.bridgeAddress}`,
          `--secure-port=${port}`,
          `--tls-cert-file=${file(serving.cert)}`,
          `--tls-private-key-file=${file(serving.key)}`,
          `--client-ca-file=${file(ca.cert)}`,
          `--etcd-servers=https://${network.address('etcd')}`,
          `--etcd-prefix=/${name}`,
          '--etcd-compaction-interval=0',
          `--etcd-cafile=${file(record.etcdCa.cert)}`,
          `--etcd-certfile=${file(etcd.cert)}`,
          `--etcd-keyfile=${file(etcd.key)}`,
          '--authorization-mode=Node,RBAC',
          `--service-cluster-ip-range=${NETWORK.serviceRange}`,
          '--service-account-issuer=https://stock.invalid',
          `--service-account-key-file=${file(signing.publicKey)}`,
          `--service-account-signing-key-file=${file(signing.privateKey)}`,
        ],
      },
      'kube-controller-manager': {
        program: paths['kube-controller-manager'],
        args: [
          ...controller,
          `--root-ca-file=${file(ca.cert)}`,
          `--service-account-private-key-file=${file(signing.privateKey)}`,
          `--flex-volume-plugin-dir=${folder}/no-plugins`,
        ],
      },
      'kube-scheduler': {
        program: paths['kube-scheduler'],
        args: [...controller, `--config=${file(JSON.stringify(scheduler))}`],
      },
    });
  }

  startApiServer(): void {
    this.start('kube-apiserver');
  }

  startControllers(): void {
    this.start('kube-controller-manager');
    this.start('kube-scheduler');
  }

  pids(): number[] {
    return PROGRAMS.flatMap((name) => this.daemon(name).pid() ?? []);
  }

  /** Its data stays. */
  async stop(): Promise<void> {
    await Promise.all(PROGRAMS.map((name) => this.daemon(name).stop(0)));
  }

  private start(name: Program): void {
    this.daemon(name).start({ ...this.commands[name], env: {}, log: join(this.folder, `${name}.log`) });
  }

  private daemon(name: Program): Daemon {
    return new Daemon(join(this.folder, `${name}.pid`));
  }
}
