import { resolve } from 'node:path';
import { writeAtomically } from '@ebbtide/files';
import type { DaemonSpec } from '@ebbtide/processes';
import { debianImagePath } from '@ebbtide/qemu';
import type { ServiceName } from '@ebbtide/sdk';
import { SYSTEM_FOLDERS, type StackPrograms } from '@ebbtide/toolchain';
import { atprotoProgram } from './atproto-packages';
import { pdsEnvironment } from './atproto/pds-environment';
import { cgroupsForControlPlanes } from './cgroups';
import type { DriverName } from './drivers';
import { builtProgram, helperCommand, type StackFolder } from './folder';
import type { NodeFiles } from './guest-cache';
import {
  GUESTS_PER_BIDDER,
  INGRESS_DOMAIN,
  LOAD_BALANCER_HOST,
  LOOPBACK,
  StackNetwork,
  type PortName,
} from './network';
import { withoutCapabilities } from './public-ports';
import type { LocalAccount, StackRecord } from './record';

/** A process of the stack. It is up when it listens on its port. */
export interface StackProcess {
  name: string;
  port: number;
  spec: DaemonSpec;
}

export interface BidderOptions {
  egress: boolean;
  /** How the bidders boot guests. The default is `sandbox`. */
  driver?: DriverName;
  /** The bidders take no calls, and they and node-market follow the PDS's stream. */
  recordsOnly?: boolean;
}

export const HOSTING_PREFIX = '/hosting';
const LOOPBACK_RANGE = '127.0.0.0/8';

/** The command line and environment of each process of one stack. */
export class StackProcesses {
  readonly network: StackNetwork;

  constructor(
    private readonly folder: StackFolder,
    private readonly record: StackRecord,
    private readonly programs: StackPrograms,
  ) {
    this.network = new StackNetwork(record.block);
  }

  etcd(): StackProcess {
    const client = `https://${this.network.address('etcd')}`;
    const peer = `https://${this.network.address('etcd-peer')}`;
    const tls = (side: string): string[] => [
      `--${side}cert-file=${this.pki('etcd.crt')}`,
      `--${side}key-file=${this.pki('etcd.key')}`,
      `--${side}trusted-ca-file=${this.pki('etcd-ca.crt')}`,
      `--${side}client-cert-auth`,
    ];
    const args = [
      `--data-dir=${this.folder.data('etcd')}`,
      `--listen-client-urls=${client}`,
      `--advertise-client-urls=${client}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=default=${peer}`,
      ...tls(''),
      ...tls('peer-'),
      // The control-plane service compacts etcd too, but only while a cluster is awake.
      '--auto-compaction-retention=10m',
      // The most that etcd advises. The default of 2 GiB is too little for 10,000 clusters.
      `--quota-backend-bytes=${8 * 2 ** 30}`,
      // etcd holds its last 5,000 writes in memory, and all since its last snapshot: by default up to 100,000.
      '--snapshot-count=1000',
      // The only password is random, so a slow hash would protect nothing.
      '--bcrypt-cost=4',
      '--logger=zap',
    ];
    return this.process('etcd', this.programs.etcd, args);
  }

  hostingApiServer(): StackProcess {
    const port = this.network.port('kube-apiserver');
    return this.process('kube-apiserver', this.programs['kube-apiserver'], [
      `--bind-address=${LOOPBACK}`,
      `--secure-port=${port}`,
      `--advertise-address=${this.network.bridgeAddress}`,
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=10.96.0.0/24',
      `--tls-cert-file=${this.pki('host.crt')}`,
      `--tls-private-key-file=${this.pki('host.key')}`,
      `--client-ca-file=${this.pki('ca.crt')}`,
      '--anonymous-auth=false',
      '--authorization-mode=RBAC',
      `--etcd-servers=https://${this.network.address('etcd')}`,
      `--etcd-prefix=${HOSTING_PREFIX}`,
      `--etcd-cafile=${this.pki('etcd-ca.crt')}`,
      `--etcd-certfile=${this.pki('etcd-hosting.crt')}`,
      `--etcd-keyfile=${this.pki('etcd-hosting.key')}`,
      '--etcd-compaction-interval=0',
      '--service-account-issuer=https://hosting.ebbtide.invalid',
      `--service-account-key-file=${this.pki('service-account.pub')}`,
      `--service-account-signing-key-file=${this.pki('service-account.key')}`,
    ]);
  }

  nats(): StackProcess {
    return this.process('nats', this.programs['nats-server'], ['--config', this.folder.run('nats.conf')]);
  }

  /** Also writes its configuration file. */
  vault(): StackProcess {
    const [address, peer] = [this.network.address('vault'), this.network.address('vault-peer')];
    const config = {
      // The fastest Raft election, and an entry size that fits the largest secret even after JSON escaping.
      storage: {
        raft: {
          path: this.folder.data('vault'),
          node_id: 'local',
          performance_multiplier: '1',
          max_entry_size: '2097152',
        },
      },
      listener: [
        {
          tcp: {
            address,
            cluster_address: peer,
            tls_cert_file: this.pki('vault.crt'),
            tls_key_file: this.pki('vault.key'),
          },
        },
      ],
      api_addr: `https://${address}`,
      cluster_addr: `https://${peer}`,
      disable_mlock: true,
    };
    const file = this.folder.run('vault.json');
    writeAtomically(file, JSON.stringify(config, null, 2));
    // The shell starts the unsealer in the background and then execs the vault, so the pid file names the vault.
    const script = '("$1" "$2" "$3" &); exec "$4" server -config="$5"';
    const unsealer = helperCommand('unseal', this.folder.path);
    return this.process('vault', '/bin/sh', ['-c', script, 'vault', ...unsealer, this.programs.vault, file]);
  }

  plc(): StackProcess {
    const args = [atprotoProgram('plc'), String(this.network.port('plc')), this.folder.data('plc.json')];
    return this.process('plc', process.execPath, args);
  }

  pds(): StackProcess {
    const port = this.network.port('pds');
    const env = pdsEnvironment(port, this.folder.data('pds'), this.plcUrl, this.record.secrets);
    return this.process('pds', process.execPath, [atprotoProgram('pds')], env);
  }

  /** The settings that the stack gives to all services. `service` adds each one's listen addresses. */
  settings({ versionsDir }: NodeFiles): Record<string, string> {
    const { network, programs, folder } = this;
    const catalogue = process.env['EBB_CATALOGUE'];
    return {
      ...(catalogue && { EBB_CATALOGUE: resolve(catalogue) }),
      EBBTIDE_NATS_URL: `nats://${network.address('nats')}`,
      EBBTIDE_NATS_TOKEN: this.record.secrets.nats,
      EBBTIDE_HOST_KUBECONFIG: folder.run('host.kubeconfig'),
      EBBTIDE_NAMESPACE: 'ebbtide-system',
      EBBTIDE_CONTROL_PLANE_URL: `https://${network.address('control-plane')}`,
      EBBTIDE_EGRESS_LISTEN: network.address('egress'),
      EBBTIDE_KUBE_VERSIONS_DIR: versionsDir,
      EBBTIDE_STATE_DIR: folder.data('gateway'),
      EBBTIDE_CONTROL_PLANE_PORTS: network.unnamedPorts,
      EBBTIDE_CONTROL_PLANE_CGROUPS: cgroupsForControlPlanes(folder).join(','),
      EBBTIDE_BUBBLEWRAP: programs.bwrap,
      EBBTIDE_STORE_ENDPOINT: `https://${network.address('etcd')}`,
      EBBTIDE_STORE_CA_CERT: this.pki('etcd-ca.crt'),
      EBBTIDE_STORE_CA_KEY: this.pki('etcd-ca.key'),
      EBBTIDE_STORE_PASSWORD: this.record.secrets.etcd,
    };
  }

  /** The additional settings for a stack that runs its own PLC, PDS and bidders. */
  localSettings(local: LocalAccount, bidders: LocalAccount[]): Record<string, string> {
    const { network } = this;
    const onBridge = (name: 'gateway' | 'tunnel'): string => `${network.bridgeAddress}:${network.port(name)}`;
    return {
      EBBTIDE_PLC_URL: this.plcUrl,
      EBBTIDE_ALLOWED_RANGES: LOOPBACK_RANGE,
      EBBTIDE_CONSOLE_PORT: String(network.port('console')),
      EBBTIDE_OPERATOR_DID: local.did,
      EBBTIDE_HANDLE_RESOLVER: `http://${network.address('pds')}`,
      EBBTIDE_PUBLIC_URL: `https://${network.address('gateway')}`,
      ...this.ownCertificate(),
      EBBTIDE_GUEST_LISTEN: onBridge('gateway'),
      EBBTIDE_GUEST_URL: `https://${onBridge('gateway')}`,
      EBBTIDE_TUNNEL_LISTEN: onBridge('tunnel'),
      EBBTIDE_TUNNEL_ADDRESS: onBridge('tunnel'),
      EBBTIDE_LB_HOST: LOAD_BALANCER_HOST,
      EBBTIDE_LB_BIND: LOAD_BALANCER_HOST,
      EBBTIDE_INGRESS_DOMAIN: INGRESS_DOMAIN,
      EBBTIDE_INGRESS_PORT: String(network.port('ingress-tls')),
      EBBTIDE_INGRESS_LISTEN: network.address('ingress'),
      EBBTIDE_INGRESS_TLS_LISTEN: network.address('ingress-tls'),
      ...this.ownIngressCertificate(),
      EBBTIDE_CONTROL_PLANE_PORTS: network.controlPlanePorts,
      EBBTIDE_LB_PORTS: network.unnamedPorts,
      EBBTIDE_LB_SHARED_LISTEN: network.address('shared-load-balancers'),
      EBBTIDE_LB_SHARED_ADDRESS: `localhost:${network.port('shared-load-balancers')}`,
      EBBTIDE_MARKET_URL: `http://${network.address('node-market')}`,
      EBBTIDE_MARKET_BIDDER_DIDS: bidders.map(({ did }) => did).join(','),
      EBBTIDE_MARKET_PUBLISH_INFRA: 'true',
    };
  }

  ownCertificate(): Record<string, string> {
    return {
      EBBTIDE_TLS_CERT: this.pki('gateway.crt'),
      EBBTIDE_TLS_KEY: this.pki('gateway.key'),
      EBBTIDE_TLS_CA: this.pki('ca.crt'),
    };
  }

  ownIngressCertificate(): Record<string, string> {
    return { EBBTIDE_INGRESS_CERT: this.pki('ingress.crt'), EBBTIDE_INGRESS_KEY: this.pki('ingress.key') };
  }

  service(name: ServiceName, settings: Record<string, string>): StackProcess {
    const env: Record<string, string> = {
      ...settings,
      EBBTIDE_LISTEN: this.network.address(name),
      EBBTIDE_OPS_LISTEN: this.network.address(`${name}-ops`),
    };
    if (name === 'gateway' && settings['EBBTIDE_LISTEN']) env['EBBTIDE_LISTEN'] = settings['EBBTIDE_LISTEN'];
    if (name !== 'secrets') delete env['EBBTIDE_VAULT_TOKEN'];
    if (name !== 'control-plane') {
      delete env['EBBTIDE_STORE_PASSWORD'];
      delete env['EBBTIDE_STORE_CA_KEY'];
    }
    // On a host with much memory, V8 lets the space for new objects alone grow to over 100 MiB.
    const args = ['--max-semi-space-size=8', builtProgram(name)];
    return this.process(name, process.execPath, args, env);
  }

  /** Also writes the bidder's configuration file. */
  bidder(
    index: number,
    account: LocalAccount,
    serves: string,
    { egress, driver = 'sandbox', recordsOnly }: BidderOptions,
  ): StackProcess {
    const name = `bidder-${index + 1}`;
    const port = this.network.bidderPort(index);
    const first = 2 + index * GUESTS_PER_BIDDER;
    const config = {
      account,
      serves: [serves],
      servesAgentsOf: [serves],
      ...(recordsOnly
        ? { listen: { port } }
        : { url: `http://${LOOPBACK}:${port}`, listen: { host: LOOPBACK, port } }),
      plcUrl: this.plcUrl,
      allowedRanges: [LOOPBACK_RANGE],
      stateDir: this.folder.data('bidders', name),
      largestGuest: { cpus: 64, mem: '256G', disk: '500G' },
      driver,
      [driver]: {
        bridge: this.folder.bridge,
        hostAddress: this.network.bridgeAddress,
        guestHosts: { first, last: first + GUESTS_PER_BIDDER - 1 },
        egress,
        cacheDir: this.folder.run('guest-cache'),
        ...(driver === 'qemu' && { image: debianImagePath(), reachable: [this.network.servicesOnBridge] }),
      },
    };
    const file = this.folder.run(`${name}.json`);
    writeAtomically(file, JSON.stringify(config, null, 2));
    return { name, port, spec: this.spec(name, process.execPath, [builtProgram('bidder'), file]) };
  }

  get pdsStream(): string {
    return `ws://${this.network.address('pds')}/xrpc/com.atproto.sync.subscribeRepos`;
  }

  get plcUrl(): string {
    return `http://${this.network.address('plc')}`;
  }

  private pki(file: string): string {
    return this.folder.run('pki', file);
  }

  private process(
    name: PortName,
    program: string,
    args: string[],
    env?: Record<string, string>,
  ): StackProcess {
    const command: [string, string[]] =
      name === 'gateway' ? [program, args] : withoutCapabilities(program, args);
    return { name, port: this.network.port(name), spec: this.spec(name, ...command, env) };
  }

  private spec(name: string, program: string, args: string[], env?: Record<string, string>): DaemonSpec {
    return { program, args, env: { PATH: SYSTEM_FOLDERS.join(':'), ...env }, log: this.folder.log(name) };
  }
}
