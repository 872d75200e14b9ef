import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { PodNetwork } from '@ebbtide/mesh';
import { isPodAddressOf } from '@ebbtide/network-policy';
import { GUEST, NodeSetup, readGuestTraits, type BootInfo } from '@ebbtide/node-bundle';
import { runScript } from '@ebbtide/processes';
import { addressesOf, DURABLE, messageOf, NETWORK, placeOf, type JoinReply } from '@ebbtide/sdk';
import { AGENT_SERVICES, TunnelClient, type TunnelTarget } from '@ebbtide/tunnel';
import { relayToApiServer } from './api-relay';
import { ContainerLogs } from './container-logs/container-logs';
import { serveCsi } from './csi/node-service';
import { ClusterImages } from './images/cluster-images';
import { imageGateway } from './images/image-gateway';
import { importImages } from './images/import-images';
import { RuntimeImages } from './images/runtime-images';
import { join, nodeKey } from './join';
import { log } from './log';
import { reportFailure, sendLogUntilReady } from './log-sender';
import type { PolicyEnforcer } from './network-policy/enforcer';
import { startEnforcing } from './network-policy/start';
import { spareFromOomKiller } from './oom-score';
import { OwnNode } from './own-node';
import { guestResolvers, startServices } from './services';
import { readHardware, startContainerd, supervise, untilBundleIsComplete, writeFiles } from './system';
import { DurableVolumes } from './volumes/durable-volumes';
import { whyCannotMount } from './volumes/kernel';
import { reconcileScratchFolders } from './volumes/scratch';
import { VolumeGateway } from './volumes/volume-gateway';
import { sctpFilterFolder } from './without-sctp';

const clock = new Clock();
const boot = JSON.parse(readFileSync(GUEST.boot, 'utf8')) as BootInfo;

// A guest is destroyed without closing its connections, and the gateway and bidder would keep idle ones for minutes.
for (const { globalAgent } of [http, https]) Object.assign(globalAgent, { keepAlive: false });

async function main(): Promise<void> {
  log('The agent started.');
  void sendLogUntilReady(boot);
  const traits = readGuestTraits();
  // Guaranteed pods get -997, and must not outlast the tunnel or the container runtime.
  if (traits.lowersOomScores) spareFromOomKiller(process.pid);
  if (traits.appArmor === 'no parser')
    log("This guest has no /sbin/apparmor_parser, so AppArmor can't confine its pods.");
  const setup = new NodeSetup(import.meta.dirname, traits);
  const { publicKey, privateKey } = nodeKey();

  // The container runtime needs nothing from the gateway, so it starts while the guest joins.
  const containerd = startContainerd(setup);
  const wholeBundle = untilBundleIsComplete(setup);
  const images = Promise.all([containerd, wholeBundle]).then(() =>
    importImages(setup, (failure) => reportFailure(boot, failure)),
  );
  const [joined, volumeProblem] = await Promise.all([
    join(boot, publicKey),
    whyCannotMount(`${setup.bundle}/bin/busybox`),
  ]);
  const { node, apiServer, kubelet } = joined;
  const { dnsAddress } = addressesOf(joined.network);
  log(`Joined as ${node.name}.`);
  if (volumeProblem)
    log(`This guest gets no pod with a durable volume, since its kernel can't mount one: ${volumeProblem}.`);

  await runScript(
    setup.env.PATH,
    setup.addressScript([apiServer.address, node.address, dnsAddress, NETWORK.loadBalancerAddress]),
  );
  const { certificate: cert, ...gateway } = joined.tunnel;
  const target = { ...gateway, cert, key: privateKey };
  const ownImages = new ClusterImages(imageGateway(target), new RuntimeImages(setup, images), clock, log);
  // The tunnel opens only once the firewall is in place, so the kubelet learns of no pod before then.
  const connected = Promise.all([startEnforcing(setup, joined), ownImages.listen()]).then(([enforcer]) =>
    connect(setup, joined, target, enforcer, ownImages),
  );
  const openTunnel = connected.then(({ tunnel }) => tunnel.opened.then(() => tunnel));

  // The agent has its own port, on which it finds out when the API server answers. The other programs wait for that.
  const server = `https://127.0.0.1:${await relayToApiServer({ host: '127.0.0.1', port: 0 }, openTunnel)}`;
  const own = new OwnNode(
    { server, ca: apiServer.ca, cert: kubelet.clientCertificate, key: privateKey },
    node.name,
    clock,
  );
  const answered = own.register(node.shape, { [DURABLE.nodeLabel]: String(!volumeProblem) });
  await relayToApiServer(
    { host: apiServer.address, port: apiServer.port },
    answered.then(() => openTunnel),
  );

  writeFiles(setup.kubeletFiles({ ...joined, privateKey }, readHardware(), guestResolvers() ?? ''));
  const volumes = new DurableVolumes(setup, new VolumeGateway(target), own, clock);
  await volumes.resume();
  // Start the CSI driver before the kubelet, which then finds it at once.
  if (!volumeProblem) await serveCsi(node.name, volumes);
  await containerd;
  const label = `--node-labels=${DURABLE.nodeLabel}=${!volumeProblem}`;
  supervise(setup.kubelet(node, ['--cloud-provider=external', label]));
  log('The kubelet started.');
  reconcileScratchFolders(own, clock);

  // The CNI configuration is written last: it makes the node Ready, and the first pod needs all of these.
  await Promise.all([
    images,
    ownImages.ready,
    connected.then(({ network }) => network.ready).then(() => log('The pod network is up.')),
    Promise.all([sctpFilterFolder(`${setup.bundle}/bin`), wholeBundle])
      .then(([sctpFilter]) => startServices(setup, joined, own, sctpFilter))
      .then(() => log('Services and DNS are up.')),
  ]);
  writeFiles(setup.agentNetworkFiles());
}

function connect(
  setup: NodeSetup,
  joined: JoinReply,
  target: TunnelTarget,
  enforcer: PolicyEnforcer,
  images: ClusterImages,
): { tunnel: TunnelClient; network: PodNetwork } {
  const place = placeOf({ ...joined.node, network: joined.network });
  const network = new PodNetwork({
    ...place,
    apiAddress: joined.apiServer.address,
    stun: joined.stun,
    tools: {
      bin: `${setup.bundle}/bin`,
      logs: GUEST.logs,
      run: GUEST.run,
      keyFile: `${GUEST.state}/wireguard.key`,
    },
    admits: (peer) => enforcer.admitsPeer(peer),
    report: log,
    clock,
  });
  enforcer.onChange(() => network.wake());
  // NetworkPolicies tell traffic from the API server, from load balancers and from the node apart by its source
  // address.
  const toPodsFrom = (source: string) => (host: string) => (isPodAddressOf(place, host) ? source : undefined);
  const logs = new ContainerLogs(clock);
  const tunnel = new TunnelClient(target, log, {
    channels: { peers: (stream) => network.attachPeers(stream) },
    services: new Map([
      [AGENT_SERVICES.networkRules, (stream) => enforcer.serve(stream)],
      [AGENT_SERVICES.images, (stream) => images.serve(stream)],
      [AGENT_SERVICES.containerLogs, (stream) => logs.serve(stream)],
    ]),
    onOpen: () => void images.refresh(),
    sourceFor: toPodsFrom(joined.apiServer.address),
  });
  new TunnelClient(target, (message) => log(`For bulk traffic: ${message}`), {
    lane: 'bulk',
    channels: { relay: (stream) => network.attachRelay(stream) },
    sourceFor: toPodsFrom(NETWORK.loadBalancerAddress),
  });
  return { tunnel, network };
}

// The boot script restarts the agent, which then adopts the programs that are still running.
function fail(error: unknown): void {
  void within(5_000, reportFailure(boot, messageOf(error))).finally(() => process.exit(1));
}

process.on('unhandledRejection', fail).on('uncaughtException', fail);
await main().catch(fail);
