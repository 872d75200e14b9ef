import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { listen, within } from '@ebbtide/host';
import { GUEST, NodeSetup, type BootInfo } from '@ebbtide/node-bundle';
import { messageOf } from '@ebbtide/sdk';
import { TunnelClient } from '@ebbtide/tunnel';
import { join, nodeKey } from './join';
import { log } from './log';
import { keepSendingLog, sendLog } from './log-sender';
import { readHardware, runScript, startContainerd, supervise, writeFiles } from './system';

const boot = JSON.parse(readFileSync(GUEST.boot, 'utf8')) as BootInfo;

async function main(): Promise<void> {
  log('The agent started.');
  void keepSendingLog(boot);
  const setup = new NodeSetup(import.meta.dirname);
  const key = nodeKey();

  // The container runtime needs nothing from the gateway, so it starts while the guest joins.
  const containerd = startContainerd(setup);
  const images = containerd.then(() => runScript(setup, setup.importImagesScript()));
  const joined = await join(boot, key.publicKey);
  const { node, apiServer } = joined;
  log(`Joined as ${node.name}.`);

  const { certificate, ...gateway } = joined.tunnel;
  const tunnel = new TunnelClient({ ...gateway, cert: certificate, key: key.privateKey }, log);
  await runScript(setup, setup.networkScript(node.podCidr, [apiServer.address, node.address]));
  const relay = createServer({ noDelay: true, allowHalfOpen: true }, (socket) => tunnel.toApiServer(socket));
  await listen(relay, { host: apiServer.address, port: apiServer.port });

  writeFiles(setup.kubeletFiles({ ...joined, privateKey: key.privateKey }, readHardware()));
  await Promise.all([containerd, tunnel.opened]);
  supervise(setup.kubelet(node, ['--cloud-provider=external']));
  supervise(setup.kubeProxy(node));
  log('The kubelet started.');

  // Last, because it makes the node Ready, and the first pod must find the images there.
  await images;
  writeFiles(setup.podNetworkFiles(node.podCidr));
}

// The user data starts the agent again, and it takes up what is already running.
function fail(error: unknown): void {
  log(`The agent failed: ${messageOf(error)}`);
  void within(5_000, sendLog(boot)).finally(() => process.exit(1));
}

process.on('unhandledRejection', fail);
await main().catch(fail);
