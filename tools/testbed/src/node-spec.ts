import type { StackFolder, StackNetwork } from '@ebbtide/local-stack';
import { GUEST, NodeSetup } from '@ebbtide/node-bundle';
import { issue, type Credential } from '@ebbtide/pki';
import { shellQuote, type DaemonSpec } from '@ebbtide/processes';
import type { GuestSpec } from '@ebbtide/sandbox';
import { addressesOfSlot, MEBIBYTE, NETWORK } from '@ebbtide/sdk';

const CPUS = 4;
const MEMORY_MIB = 10_240;
/** Of each node. The chart's own claims ask for the first access mode, and those of tenants' volumes for the second. */
export const VOLUMES = [
  ...Array<string>(4).fill('ReadWriteOnce'),
  ...Array<string>(6).fill('ReadWriteOncePod'),
].map((accessMode, index) => ({ accessMode, path: `/var/lib/volumes/${index}` }));

export interface PlannedNode {
  name: string;
  address: string;
  podCidr: string;
}

export function planNodes(bridgeAddress: string): PlannedNode[] {
  return [1, 2].map((number) => ({
    name: `hosting-${number}`,
    address: bridgeAddress.replace(/1$/, String(number + 1)),
    podCidr: addressesOfSlot(number).podCidr,
  }));
}

interface NodeInputs {
  node: PlannedNode;
  nodes: PlannedNode[];
  folder: StackFolder;
  network: StackNetwork;
  ca: Credential;
  /** Its hash. */
  bundle: string;
}

/** A rented node's programs, started by a script. Pods reach the other node's by a route, and each node has a CoreDNS. */
export async function nodeSpec({ node, nodes, folder, network, ca, bundle }: NodeInputs): Promise<GuestSpec> {
  const { name, address, podCidr } = node;
  const setup = new NodeSetup(`${GUEST.providerCache}/sha256/${bundle}`);
  // kube-proxy and CoreDNS use it too.
  const subject = {
    commonName: `system:node:${name}`,
    organizations: ['system:nodes', 'system:masters'],
    hosts: [address],
  };
  const { cert, key } = await issue(ca, { ...subject, usage: 'both' });
  const shape = { name: 'hosting', cpu: CPUS, memory: `${MEMORY_MIB}Mi`, pods: 100, pricePerHour: 0 };
  const identity = {
    node: { ...node, shape },
    privateKey: key,
    apiServer: { address: network.bridgeAddress, port: network.port('kube-apiserver'), ca: ca.cert },
    kubelet: { clientCertificate: cert, servingCertificate: cert },
  };
  const files = {
    ...setup.containerdFiles(),
    ...setup.kubeletFiles(identity, { cpu: CPUS * 1_000, memory: MEMORY_MIB * MEBIBYTE }),
    ...setup.dnsFiles(undefined),
  };
  const background = ({ program, args, log }: Omit<DaemonSpec, 'env'>): string =>
    `${[program, ...args].map(shellQuote).join(' ')} >${log} 2>&1 &`;
  const runcmd = [
    `export PATH=${setup.env.PATH}; mkdir -p ${GUEST.logs} ${GUEST.cni} ${VOLUMES.map(({ path }) => path).join(' ')}`,
    background(setup.containerd()),
    `(${setup.addressScript([NETWORK.dnsAddress])})`,
    `ip route add ${NETWORK.serviceRange} dev lo`,
    `iptables -t nat -A POSTROUTING -s ${podCidr} ! -d ${NETWORK.podRange} -j MASQUERADE`,
    ...nodes
      .filter((other) => other !== node)
      .map((other) => `ip route add ${other.podCidr} via ${other.address}`),
    background(setup.coreDns()),
    `until [ -S ${GUEST.containerdSocket} ]; do sleep 0.05; done`,
    // Each is unpacked when a pod first needs it.
    setup.importImagesScript().replaceAll('images import', 'images import --no-unpack'),
    background(setup.kubelet(identity.node, ['--address=0.0.0.0'])),
    background(setup.kubeProxy(identity.node, [`--cluster-cidr=${NETWORK.podRange}`])),
    ...Object.entries(setup.podNetworkFiles(podCidr)).map(
      ([path, content]) => `echo ${shellQuote(content)} >${path}`,
    ),
  ];
  return {
    cpus: CPUS,
    memoryMiB: MEMORY_MIB,
    diskMiB: 40_960,
    cloudConfig: {
      hostname: name,
      bootcmd: [],
      write_files: Object.entries(files).map(([path, content]) => ({ path, content })),
      runcmd,
    },
    network: { bridge: folder.bridge, address, egress: false, neighbours: true },
    cacheDir: folder.run('guest-cache'),
  };
}
