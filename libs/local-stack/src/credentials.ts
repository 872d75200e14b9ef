import { renderKubeconfig } from '@ebbtide/controller-kit';
import { readState, writeAtomically } from '@ebbtide/files';
import { issue, publicKeyOf, type Credential } from '@ebbtide/pki';
import type { DriverName } from './drivers';
import type { StackFolder } from './folder';
import { INGRESS_DOMAIN, LOOPBACK, StackNetwork } from './network';
import { readRecord, type StackRecord } from './record';

/** How to reach a running stack as its local account. It is written last, so it also says that the stack is up. */
export interface StackSession {
  url: string;
  /** `token` and `account` are empty for a single-host installation, which has no local account. */
  token: string;
  account: string;
  /** Set if the stack runs its own PLC directory. */
  plcUrl?: string;
  caFile: string;
  hostKubeconfig: string;
  binFolder: string;
  bidders: number;
  egress: boolean;
  driver?: DriverName;
  recordsOnly?: boolean;
}

export function readSession(folder: StackFolder): StackSession | undefined {
  return folder.supervisor('user').pid() === undefined
    ? undefined
    : readState<StackSession>(folder.run('session.json'));
}

/** Throws unless the folder has a stack that is up. */
export function requireSession(folder: StackFolder): StackSession {
  readRecord(folder);
  const session = readSession(folder);
  if (!session) throw new Error(`The stack in ${folder.path} is not up. \`ebb local up\` starts it.`);
  return session;
}

/** The names at which a single-host installation is reached. A local stack gives neither. */
export interface PublicNames {
  publicHost?: string;
  ingressDomain?: string;
}

/** Issues the certificates for this start from the stack's persistent CAs. */
export async function writeCredentials(
  folder: StackFolder,
  { block, ca, etcdCa, serviceAccountKey, secrets }: StackRecord,
  { publicHost, ingressDomain = INGRESS_DOMAIN }: PublicNames = {},
): Promise<void> {
  const network = new StackNetwork(block);
  const hosts = [LOOPBACK, 'localhost'];
  const pairs: Record<string, Credential> = {
    gateway: await issue(ca, {
      commonName: 'gateway',
      hosts: publicHost ? [publicHost] : [...hosts, network.bridgeAddress],
      usage: 'server',
    }),
    ingress: await issue(ca, { commonName: 'ingress', hosts: [`*.${ingressDomain}`], usage: 'server' }),
    host: await issue(ca, { commonName: 'kube-apiserver', hosts, usage: 'server' }),
    vault: await issue(ca, { commonName: 'vault', hosts, usage: 'server' }),
    // etcd's JSON gateway connects to etcd with etcd's own certificate, so that is a client certificate too.
    etcd: await issue(etcdCa, { commonName: 'etcd', hosts, usage: 'both' }),
    'etcd-hosting': await issue(etcdCa, { commonName: 'hosting', usage: 'client' }),
    'etcd-ca': etcdCa,
  };
  for (const [name, { cert, key }] of Object.entries(pairs)) {
    writeAtomically(folder.run('pki', `${name}.crt`), cert);
    writeAtomically(folder.run('pki', `${name}.key`), key);
  }
  for (const name of ['ca.crt', 'vault-ca.crt']) writeAtomically(folder.run('pki', name), ca.cert);
  writeAtomically(folder.run('pki/service-account.key'), serviceAccountKey);
  writeAtomically(folder.run('pki/service-account.pub'), publicKeyOf(serviceAccountKey));
  const admin = await issue(ca, {
    commonName: 'operator',
    organizations: ['system:masters'],
    usage: 'client',
  });
  const server = `https://${network.address('kube-apiserver')}`;
  writeAtomically(
    folder.run('host.kubeconfig'),
    renderKubeconfig('hosting', { server, ca: ca.cert, ...admin }),
  );
  writeAtomically(
    folder.run('nats.conf'),
    `listen: ${network.address('nats')}\nauthorization { token: "${secrets.nats}" }\n`,
  );
}
