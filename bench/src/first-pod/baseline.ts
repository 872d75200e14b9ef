import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { writeAtomically } from '@ebbtide/files';
import { builtProgram, readRecord, StackNetwork, type StackFolder } from '@ebbtide/local-stack';
import {
  GUEST,
  incomingFolderOf,
  NodeSetup,
  obtainBundleScript,
  type BundleIndex,
} from '@ebbtide/node-bundle';
import { certify, generateKeyPair } from '@ebbtide/pki';
import { shellQuote, type DaemonSpec } from '@ebbtide/processes';
import { addressesOfSlot, MEBIBYTE, toUnits, type Shape } from '@ebbtide/sdk';
import { runAsRoot } from '@ebbtide/toolchain';
import type { Round } from './by-hand';
import type { StockForGuests } from './stock-for-guests';
import type { PodTimes } from './timed-pod';

type Plane = Awaited<ReturnType<StockForGuests['start']>>;

/**
 * The same guest, bundle and configuration files, started by a shell script in the agent's order, with a
 * kubeconfig that is ready before the clock starts. There is no market, join, tunnel or cloud provider.
 */
export async function baselineRound(
  stack: StackFolder,
  plane: Plane,
  name: string,
  shape: Shape,
  bundle: BundleIndex,
): Promise<PodTimes> {
  const { sha256 } = bundle;
  const record = readRecord(stack);
  const network = new StackNetwork(record.block);
  const cached = existsSync(stack.run('guest-cache/sha256', sha256));
  const setup = new NodeSetup(`${cached ? `${GUEST.providerCache}/sha256` : GUEST.fetchedBundles}/${sha256}`);
  const node = { name, shape, ...addressesOfSlot(1) };
  const { publicKey, privateKey } = generateKeyPair();
  const certificate = await certify(
    plane.ca,
    { commonName: `system:node:${name}`, organizations: ['system:nodes'], usage: 'both' },
    publicKey,
  );
  const identity = {
    node,
    privateKey,
    apiServer: { address: plane.address, port: plane.port, ca: plane.ca.cert },
    kubelet: { clientCertificate: certificate, servingCertificate: certificate },
  };
  const memory = toUnits(shape.memory);
  const files = {
    ...setup.containerdFiles(),
    ...setup.kubeletFiles(identity, { cpu: shape.cpu * 1_000, memory }),
    [GUEST.gatewayCa]: record.ca.cert,
  };
  const background = ({ program, args, log }: DaemonSpec): string =>
    `${[program, ...args].map(shellQuote).join(' ')} >${log} 2>&1 &`;
  const runcmd = [
    obtainBundleScript(
      { gateway: `https://${network.bridgeAddress}:${network.port('gateway')}`, ca: record.ca.cert },
      bundle,
    ),
    `export PATH=${setup.env.PATH}; mkdir -p ${GUEST.logs} ${GUEST.cni}`,
    background(setup.containerd()),
    `(${setup.addressScript([node.address])})`,
    `until [ -S ${GUEST.containerdSocket} ]; do sleep 0.005; done`,
    background(setup.kubelet(node, [])),
    `while [ -d ${incomingFolderOf(setup.bundle)} ]; do sleep 0.05; done`,
    background(setup.kubeProxy(node)),
    setup.importImagesScript(),
    ...Object.entries(setup.podNetworkFiles(node.podCidr)).map(
      ([path, content]) => `echo ${shellQuote(content)} >${path}`,
    ),
  ];

  // Among the bidders' guests, so that `down` would end it too.
  const guestsDir = stack.data('bidders/by-hand/guests');
  mkdirSync(guestsDir, { recursive: true });
  const round: Round = {
    access: plane.api.access,
    name,
    guestsDir,
    guestId: randomBytes(6).toString('hex'),
    guest: {
      cpus: shape.cpu,
      memoryMiB: memory / MEBIBYTE,
      diskMiB: 20_480,
      cloudConfig: {
        bootcmd: [],
        write_files: Object.entries(files).map(([path, content]) => ({ path, content })),
        runcmd,
      },
      network: { bridge: stack.bridge, address: network.bridgeAddress.replace(/1$/, '250'), egress: false },
      cacheDir: stack.run('guest-cache'),
    },
  };
  const file = stack.run('round.json');
  writeAtomically(file, JSON.stringify(round));
  await runAsRoot("boot the baseline's guest", [process.execPath, builtProgram('bench', 'by-hand'), file]);
  return JSON.parse(readFileSync(file, 'utf8')) as PodTimes;
}
