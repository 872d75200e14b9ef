import { dirname, join } from 'node:path';
import { renderKubeconfig } from '@ebbtide/controller-kit';
import {
  aggregatorCaOf,
  caOf,
  issuerOf,
  tokenVerifiersOf,
  trustedCas,
  type ClusterKeys,
} from '@ebbtide/keys';
import type { Credential, Subject } from '@ebbtide/pki';
import { addressesOf, CONTROLLER_MANAGER, SCHEDULER, type ClusterNetwork } from '@ebbtide/sdk';
import { AUDIT_ADDRESS, webhookKubeconfig } from '@ebbtide/tenant-objects';
import type { CertificateCache } from '../certificate-cache';
import type { TenantEtcdAccess } from '../etcd/shared-etcd';
import type { Build, Description, KubeProgramName, Placement } from '../runtime/runtime';
import type { ControlPlaneSettings } from '../settings';
import { AUTHORIZATION_FILE, authorizationFiles, POLICY_FILE } from '../storage/authorization';
import type { Restriction } from '../storage/restriction';
import { auditFlags } from './audit';
import { goRuntime, TUNING, type Flags } from './tuning';

type Settings = Pick<
  ControlPlaneSettings,
  'advertiseAddress' | 'auditPolicy' | 'gcPercent' | 'storeReadRate'
>;

export interface ControlPlaneInputs extends Settings {
  id: string;
  build: Build;
  network: ClusterNetwork | undefined;
  keys: ClusterKeys;
  certificates: CertificateCache;
  etcd: TenantEtcdAccess;
  egress: { url: string; ca: Credential };
  restriction: Restriction | undefined;
  storageLimit: number;
}

const SERVICE_NAMES = [
  'kubernetes',
  'kubernetes.default',
  'kubernetes.default.svc',
  'kubernetes.default.svc.cluster.local',
];
const AGGREGATOR = 'aggregator';
const LOOPBACK = '127.0.0.1';

/** A certificate subject in `system:masters`, which the tenant can't lock out by changing RBAC. */
export function systemMastersSubject(commonName: string): Subject {
  return { commonName, organizations: ['system:masters'], usage: 'client' };
}

/** The programs of one control plane, with their flags and files. */
export async function describeControlPlane(
  inputs: ControlPlaneInputs,
  placement: Placement,
): Promise<Description> {
  const { id, etcd, advertiseAddress } = inputs;
  const file = (name: string): string => `${placement.folder}/${name}`;
  const debugSocket = join(dirname(placement.etcdProxy.socket), 'debug.sock');
  // Only one copy runs, and a Lease left over from before a stop would stall the start.
  const controller = { 'leader-elect': false, 'secure-port': 0 };
  return {
    build: inputs.build,
    storageLimit: inputs.storageLimit,
    files: await filesOf(inputs, placement),
    env: {
      'etcd-proxy': { MALLOC_ARENA_MAX: '1' },
      'kube-apiserver': goRuntime(inputs.gcPercent),
      // The time zone of a CronJob that specifies none.
      'kube-controller-manager': { ...goRuntime(), TZ: 'UTC' },
      'kube-scheduler': goRuntime(),
    },
    programs: {
      'etcd-proxy': [
        '--max-semi-space-size=1',
        placement.etcdProxy.script,
        `--socket=${placement.etcdProxy.socket}`,
        `--endpoint=${etcd.endpoint}`,
        `--ca-file=${file('etcd-ca.crt')}`,
        `--cert-file=${file('etcd.crt')}`,
        `--key-file=${file('etcd.key')}`,
        `--bytes-per-second=${inputs.storeReadRate}`,
        `--debug-socket=${debugSocket}`,
      ],
      'kube-apiserver': flags('kube-apiserver', {
        'bind-address': placement.bind,
        'secure-port': placement.port,
        'tls-cert-file': file('serving.crt'),
        'tls-private-key-file': file('serving.key'),
        'advertise-address': advertiseAddress,
        'endpoint-reconciler-type': 'none',
        'service-cluster-ip-range': addressesOf(inputs.network).serviceRange,

        'etcd-servers': `unix://${placement.etcdProxy.socket}`,
        'etcd-prefix': etcd.prefix,
        'etcd-compaction-interval': 0,
        'encryption-provider-config': file('encryption.json'),

        ...(placement.anonymousPath
          ? { 'authentication-config': file('authentication.json') }
          : { 'anonymous-auth': false }),
        'client-ca-file': file('ca.crt'),
        'authorization-config': file(AUTHORIZATION_FILE),
        'authorization-policy-file': file(POLICY_FILE),
        'enable-admission-plugins': 'NodeRestriction',
        'allow-privileged': true,
        profiling: false,
        // Serves profiles to the etcd proxy alone, which uses them to free memory. No tenant can reach the socket.
        'debug-socket-path': debugSocket,
        'service-account-issuer': issuerOf(id),
        'service-account-key-file': file('service-account.pub'),
        'service-account-signing-key-file': file('service-account.key'),

        'egress-selector-config-file': file('egress.json'),
        // Dial a Service at a ready pod's address, from which the egress proxy can tell which node's tunnel to use.
        'enable-aggregator-routing': true,
        'kubelet-preferred-address-types': 'InternalIP',
        'kubelet-certificate-authority': file('ca.crt'),
        'kubelet-client-certificate': file('kubelet-client.crt'),
        'kubelet-client-key': file('kubelet-client.key'),

        'requestheader-client-ca-file': file('aggregator-ca.crt'),
        'requestheader-allowed-names': AGGREGATOR,
        'requestheader-username-headers': 'X-Remote-User',
        'requestheader-group-headers': 'X-Remote-Group',
        'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
        'proxy-client-cert-file': file('aggregator.crt'),
        'proxy-client-key-file': file('aggregator.key'),

        ...(inputs.auditPolicy && auditFlags(placement)),
      }),
      // The controller manager does not get the CA's key: a tenant who could sign certificates could evade a
      // revocation.
      'kube-controller-manager': flags('kube-controller-manager', {
        ...controller,
        kubeconfig: file('controller-manager.kubeconfig'),
        // The binder would delete a released hostPath volume's files on the host where it runs, which is ours.
        // cloud-controller binds volumes instead.
        controllers: '*,-persistentvolume-binder-controller',
        'root-ca-file': file('ca.crt'),
        'service-account-private-key-file': file('service-account.key'),
        'flex-volume-plugin-dir': file('no-plugins'),
      }),
      'kube-scheduler': flags('kube-scheduler', { ...controller, config: file('scheduler.json') }),
    },
  };
}

async function filesOf(
  inputs: ControlPlaneInputs,
  { folder, port, auditLog, anonymousPath }: Placement,
): Promise<Record<string, string>> {
  const { id, keys, certificates, etcd, egress, advertiseAddress } = inputs;
  const ca = caOf(keys);
  const pair = (name: string, { cert, key }: Credential): Record<string, string> => ({
    [`${name}.crt`]: cert,
    [`${name}.key`]: key,
  });
  const kubeconfig = async (subject: Subject): Promise<string> =>
    renderKubeconfig('tenant', {
      server: `https://${LOOPBACK}:${port}`,
      ca: trustedCas(keys),
      ...(await certificates.issue(ca, subject)),
    });
  const hosts = [LOOPBACK, advertiseAddress, addressesOf(inputs.network).apiService, ...SERVICE_NAMES];
  const aggregatorCa = aggregatorCaOf(keys);
  const tlsConfig = {
    caBundle: `${folder}/egress-ca.crt`,
    clientCert: `${folder}/egress.crt`,
    clientKey: `${folder}/egress.key`,
  };
  const connection = { proxyProtocol: 'HTTPConnect', transport: { tcp: { url: egress.url, tlsConfig } } };
  return {
    // Without an audit policy, there is no audit log.
    ...(inputs.auditPolicy && { 'audit-policy.json': inputs.auditPolicy }),
    ...(inputs.auditPolicy && !auditLog && { 'audit.kubeconfig': webhookKubeconfig(AUDIT_ADDRESS) }),
    ...(anonymousPath && {
      'authentication.json': JSON.stringify({
        apiVersion: 'apiserver.config.k8s.io/v1beta1',
        kind: 'AuthenticationConfiguration',
        anonymous: { enabled: true, conditions: [{ path: anonymousPath }] },
      }),
    }),
    'ca.crt': trustedCas(keys),
    'aggregator-ca.crt': aggregatorCa.cert,
    'egress-ca.crt': egress.ca.cert,
    'etcd-ca.crt': etcd.ca,
    'service-account.key': keys.serviceAccountKey,
    'service-account.pub': tokenVerifiersOf(keys).join(''),
    ...pair('etcd', etcd),
    ...pair(
      'serving',
      await certificates.issue(ca, { commonName: 'kube-apiserver', hosts, usage: 'server' }),
    ),
    ...pair(
      'kubelet-client',
      await certificates.issue(ca, systemMastersSubject('kube-apiserver-kubelet-client')),
    ),
    ...pair(
      'aggregator',
      await certificates.issue(aggregatorCa, { commonName: AGGREGATOR, usage: 'client' }),
    ),
    ...pair('egress', await certificates.issue(egress.ca, { commonName: id, usage: 'client' })),
    'controller-manager.kubeconfig': await kubeconfig({ commonName: CONTROLLER_MANAGER, usage: 'client' }),
    'scheduler.kubeconfig': await kubeconfig({ commonName: SCHEDULER, usage: 'client' }),
    ...authorizationFiles(folder, inputs.restriction, anonymousPath),
    // With no nodes, no event requeues a pending pod, so it waits for its back-off, which is up to 10s by default.
    'scheduler.json': JSON.stringify({
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig: `${folder}/scheduler.kubeconfig` },
      podMaxBackoffSeconds: 1,
    }),
    'encryption.json': JSON.stringify({
      apiVersion: 'apiserver.config.k8s.io/v1',
      kind: 'EncryptionConfiguration',
      resources: [
        {
          resources: ['secrets'],
          providers: [{ secretbox: { keys: [{ name: 'key-1', secret: keys.secretboxKey }] } }],
        },
      ],
    }),
    // `controlplane` covers webhooks given by URL, which would otherwise be dialled from the hosting network.
    'egress.json': JSON.stringify({
      apiVersion: 'apiserver.k8s.io/v1beta1',
      kind: 'EgressSelectorConfiguration',
      egressSelections: ['cluster', 'controlplane'].map((name) => ({ name, connection })),
    }),
  };
}

function flags(program: KubeProgramName, values: Flags): string[] {
  return Object.entries({ ...TUNING[program], ...values }).map(([name, value]) => `--${name}=${value}`);
}
