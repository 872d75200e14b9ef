import { Deployments, KubeClient, Secrets, type KubeAccess } from '@ebbtide/controller-kit';
import { createAuthority, generateKeyPair, issue } from '@ebbtide/pki';
import { NAMESPACE } from '@ebbtide/testbed';
import { until } from '../until';
import { podsOf, type Rig } from './rig';

const NAME = 'bare-api-server';
const NODE_PORT = 30_445;
/** A Service with no pod may drop a connection and not refuse it. */
const ASK_MS = 250;

/** A hand-written Deployment of the stock API server alone, on the installation's etcd. It has no probe to wait for. */
export class BareApiServer {
  private constructor(
    private readonly rig: Rig,
    private readonly access: KubeAccess,
  ) {}

  static async create(rig: Rig): Promise<BareApiServer> {
    const { api, installed } = rig;
    const { data: store = {} } =
      (await api.get(Secrets, { namespace: NAMESPACE, name: 'ebbtide-store' })) ?? {};
    const etcdCa = { cert: atob(store['ca.crt'] ?? ''), key: atob(store['ca.key'] ?? '') };
    const ca = await createAuthority(`${NAME}-ca`);
    const serving = await issue(ca, { commonName: NAME, hosts: [installed.address], usage: 'server' });
    const etcd = await issue(etcdCa, { commonName: 'root', usage: 'client' });
    const signing = generateKeyPair();
    const files = {
      'tls-cert-file': serving.cert,
      'tls-private-key-file': serving.key,
      'client-ca-file': ca.cert,
      'etcd-cafile': etcdCa.cert,
      'etcd-certfile': etcd.cert,
      'etcd-keyfile': etcd.key,
      'service-account-key-file': signing.publicKey,
      'service-account-signing-key-file': signing.privateKey,
    };
    const command = [
      'kube-apiserver',
      ...Object.keys(files).map((flag) => `--${flag}=/files/${flag}`),
      `--etcd-servers=https://ebbtide-etcd.${NAMESPACE}.svc:2379`,
      `--etcd-prefix=/${NAME}`,
      '--etcd-compaction-interval=0',
      '--authorization-mode=Node,RBAC',
      '--service-cluster-ip-range=10.96.0.0/16',
      '--service-account-issuer=https://stock.invalid',
    ];
    const metadata = { namespace: NAMESPACE, name: NAME };
    const labels = { 'app.kubernetes.io/component': NAME };
    const container = {
      name: 'api',
      image: `${installed.registry}/kube-apiserver:${installed.tag}`,
      command,
      volumeMounts: [{ name: 'files', mountPath: '/files' }],
    };
    const pod = {
      terminationGracePeriodSeconds: 1,
      containers: [container],
      volumes: [{ name: 'files', secret: { secretName: NAME } }],
    };
    const apply = (apiVersion: string, kind: string, plural: string, rest: object): Promise<unknown> =>
      api.apply({ apiVersion, kind, plural }, { metadata, ...rest }, 'bench');
    await apply('v1', 'Secret', 'secrets', { stringData: files });
    await apply('v1', 'Service', 'services', {
      spec: { type: 'NodePort', selector: labels, ports: [{ port: 6_443, nodePort: NODE_PORT }] },
    });
    await apply('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies', {
      spec: {
        podSelector: {},
        ingress: [{ from: [{ podSelector: { matchLabels: labels } }] }, { ports: [{ port: 6_443 }] }],
      },
    });
    await apply('apps/v1', 'Deployment', 'deployments', {
      spec: { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
    });
    const admin = await issue(ca, {
      commonName: 'admin',
      organizations: ['system:masters'],
      usage: 'client',
    });
    return new BareApiServer(rig, {
      server: `https://${installed.address}:${NODE_PORT}`,
      ca: ca.cert,
      ...admin,
    });
  }

  /** Scales it from zero, and returns once it has answered this path. */
  async wake(path: string): Promise<void> {
    const client = new KubeClient(this.access);
    await this.scale(1);
    await until(
      "the baseline's API server",
      () => client.text(path, ASK_MS).then(Boolean, () => false),
      this.rig.signal,
    );
    client.close();
  }

  async sleep(): Promise<void> {
    await this.scale(0);
    await until(
      "the baseline's end",
      async () => (await podsOf(this.rig, NAME)).length === 0,
      this.rig.signal,
      200,
    );
  }

  private scale(replicas: number): Promise<unknown> {
    return this.rig.api.patch(Deployments, { namespace: NAMESPACE, name: NAME }, { spec: { replicas } });
  }
}
