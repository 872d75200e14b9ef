import type { DaemonSpec } from '@ebbtide/processes';
import { addressesOf, allocatable, MEBIBYTE, NETWORK, type Hardware, type JoinReply } from '@ebbtide/sdk';
import { CNI_PLUGIN } from './cni-plugin';
import { SANDBOX_TRAITS, type GuestTraits } from './guest-traits';
import { importScript } from './imported-images';
import { GUEST, PAUSE_IMAGE, PROBES } from './layout';

export interface NodeIdentity extends Pick<JoinReply, 'node' | 'network' | 'apiServer' | 'kubelet'> {
  privateKey: string;
}

type Files = Record<string, string>;

const EVICTION_THRESHOLD = 100 * MEBIBYTE;
const state = (name: string): string => `${GUEST.state}/${name}`;

/** The files and commands that turn a guest into a node, given the folder of the unpacked bundle. */
export class NodeSetup {
  readonly env: { PATH: string };

  constructor(
    readonly bundle: string,
    private readonly traits: GuestTraits = SANDBOX_TRAITS,
  ) {
    this.env = { PATH: `${bundle}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin` };
  }

  containerd(): DaemonSpec {
    return this.daemon('containerd', ['--config', state('containerd.toml')]);
  }

  /** Version 2 of the format is the only one that both containerd 1.x and 2.x read. */
  containerdFiles(): Files {
    const config = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${PAUSE_IMAGE}"
  restrict_oom_score_adj = ${!this.traits.lowersOomScores}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = ${this.traits.systemd}
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "${this.bundle}/cni"
  conf_dir = "${GUEST.cni}"
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "${GUEST.registryHosts}"
`;
    return { [state('containerd.toml')]: config };
  }

  /** Loads every image of the bundle and of the provider's cache. */
  importImagesScript(): string {
    return importScript([`${this.bundle}/images`, `${GUEST.providerCache}/images`]);
  }

  /** Adds the addresses to the loopback interface, and enables IP forwarding. Safe to repeat. */
  addressScript(addresses: string[]): string {
    return `set -e
${addresses.map((address) => `busybox ip address replace ${address}/32 dev lo`).join('\n')}
echo 1 > /proc/sys/net/ipv4/ip_forward`;
  }

  /** The CNI configuration, in which the agent assigns addresses. The node is Ready only once this exists. */
  agentNetworkFiles(): Files {
    return networkFiles({ type: CNI_PLUGIN.name }, { type: CNI_PLUGIN.name });
  }

  /** The CNI configuration for a node that has no agent. */
  podNetworkFiles(podCidr: string): Files {
    return networkFiles({
      type: 'host-local',
      ranges: [[{ subnet: podCidr }]],
      routes: [{ dst: '0.0.0.0/0' }],
      dataDir: `${GUEST.run}/addresses`,
    });
  }

  kubelet({ name, address }: JoinReply['node'], moreFlags: string[]): DaemonSpec {
    const files = [`--config=${state('kubelet.json')}`, `--kubeconfig=${state('kubeconfig')}`];
    return this.daemon('kubelet', [
      ...files,
      `--hostname-override=${name}`,
      `--node-ip=${address}`,
      ...moreFlags,
    ]);
  }

  coreDns(): DaemonSpec {
    return this.daemon('coredns', ['-conf', state('Corefile')]);
  }

  /** `resolvers` is the resolv.conf with the upstream servers, for names outside the cluster. */
  dnsFiles(resolvers: string | undefined, network?: JoinReply['network']): Files {
    const config = `.:53 {
  bind ${addressesOf(network).dnsAddress}
  errors
  ready ${PROBES.coreDns}
  kubernetes cluster.local in-addr.arpa ip6.arpa {
    kubeconfig ${state('kubeconfig')} node
    pods insecure
    fallthrough in-addr.arpa ip6.arpa
  }
  ${resolvers ? `forward . ${resolvers} {\n    max_concurrent 1000\n  }` : ''}
  cache 30 {
    denial 1024 1 1
  }
  loadbalance
}
`;
    return { [state('Corefile')]: config };
  }

  kubeProxy({ name }: JoinReply['node'], moreFlags: string[] = []): DaemonSpec {
    return this.daemon('kube-proxy', [
      `--kubeconfig=${state('kubeconfig')}`,
      `--hostname-override=${name}`,
      `--healthz-bind-address=${PROBES.kubeProxy}`,
      `--nodeport-addresses=primary`,
      // The default is due to become nftables, and the node's firewall is written around kube-proxy's iptables rules.
      '--proxy-mode=iptables',
      // The conntrack table's size is a setting of the whole kernel, and kube-proxy exits if it can't change it.
      ...(this.traits.ownsKernel ? [] : ['--conntrack-max-per-core=0']),
      ...(this.traits.lowersOomScores ? [] : ['--oom-score-adj=0']),
      ...moreFlags,
    ]);
  }

  /** `resolvConf` is the file with the guest's own name servers, or empty if it has none. */
  kubeletFiles(
    { node, network, apiServer, kubelet, privateKey }: NodeIdentity,
    hardware: Hardware,
    resolvConf?: string,
  ): Files {
    const server = `https://${apiServer.address}:${apiServer.port}`;
    const user = { 'client-certificate': state('client.crt'), 'client-key': state('node.key') };
    const kubeconfig = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'node',
      contexts: [{ name: 'node', context: { cluster: 'node', user: 'node' } }],
      clusters: [{ name: 'node', cluster: { server, 'certificate-authority': state('ca.crt') } }],
      users: [{ name: 'node', user }],
    };
    const config = {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      // Reached only through the tunnel and the pod network.
      address: node.address,
      tlsCertFile: state('serving.crt'),
      tlsPrivateKeyFile: state('node.key'),
      authentication: { x509: { clientCAFile: state('ca.crt') } },
      containerRuntimeEndpoint: `unix://${GUEST.containerdSocket}`,
      cgroupDriver: this.traits.systemd ? 'systemd' : 'cgroupfs',
      // The provider decides whether a guest has swap, and by default the kubelet gives none of it to pods.
      failSwapOn: false,
      // From 1.35, the kubelet refuses cgroup v1 by default, and the provider decides which version a guest has.
      failCgroupV1: false,
      // With its default of -999, a shared kernel would kill the host's own programs before this one.
      ...(!this.traits.lowersOomScores && { oomScoreAdj: 0 }),
      clusterDNS: [addressesOf(network).dnsAddress],
      resolvConf,
      clusterDomain: 'cluster.local',
      maxPods: node.shape.pods,
      registerWithTaints: node.shape.taints,
      ...reservations(node, hardware),
    };
    return {
      [state('ca.crt')]: apiServer.ca,
      [state('client.crt')]: kubelet.clientCertificate,
      [state('serving.crt')]: kubelet.servingCertificate,
      [state('node.key')]: privateKey,
      [state('kubeconfig')]: JSON.stringify(kubeconfig),
      [state('kubelet.json')]: JSON.stringify(config),
    };
  }

  private daemon(name: string, args: string[]): DaemonSpec {
    return { program: `${this.bundle}/bin/${name}`, args, env: this.env, log: `${GUEST.logs}/${name}.log` };
  }
}

function networkFiles(ipam: object, ...chained: object[]): Files {
  const plugins = [
    { type: 'ptp', mtu: NETWORK.mtu, ipam },
    ...chained,
    { type: 'portmap', capabilities: { portMappings: true } },
  ];
  return {
    [`${GUEST.cni}/10-ebbtide.conflist`]: JSON.stringify({ cniVersion: '1.0.0', name: 'ebbtide', plugins }),
  };
}

/**
 * Reserves all that the guest has beyond the shape's allocatable, so the scheduler sees the capacity that was planned.
 */
function reservations({ shape }: JoinReply['node'], hardware: Hardware): object {
  const planned = allocatable(shape);
  const spareMemory = Math.max(0, hardware.memory - planned.memory);
  const threshold = Math.min(spareMemory, EVICTION_THRESHOLD);
  return {
    systemReserved: {
      cpu: `${Math.max(0, hardware.cpu - planned.cpu)}m`,
      memory: String(spareMemory - threshold),
    },
    evictionHard: {
      ...(threshold > 0 && { 'memory.available': String(threshold) }),
      'nodefs.available': '5%',
    },
  };
}
