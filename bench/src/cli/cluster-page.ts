import { KubeClient, Nodes, Pods } from '@ebbtide/controller-kit';
import { readRecord, StackNetwork } from '@ebbtide/local-stack';
import { Bus, isLive, lastSequence, refOf, type Cluster } from '@ebbtide/sdk';
import type { Page } from 'playwright-core';
import { takeOverBidder } from '../burst/paper-bidder';
import { directAccess } from '../control-plane/direct-access';
import { Rig } from '../control-plane/rig';
import { compare, hardware, milliseconds, printLine } from '../figures';
import { until } from '../until';
import { FRAME_TARGET, framesOf, launchBrowser } from './frames';

/** A node's card lists this many pods, so every pod is on the page. */
const PODS_PER_NODE = 25;
const NODES = { few: 2, many: 80 };
const NAME = 'crowded';

/** Scrolls the page of a cluster with 2,000 pods, and with 50. Its nodes are rented, but boot nothing. */
export function clusterPage(signal: AbortSignal): Promise<boolean> {
  const work = async (rig: Rig): Promise<boolean> => {
    const closing: (() => unknown)[] = [];
    try {
      const bidder = await takeOverBidder(rig.stack);
      closing.push(() => bidder.stop());
      const { block, secrets } = readRecord(rig.stack);
      const bus = await Bus.connect({
        url: `nats://${new StackNetwork(block).address('nats')}`,
        token: secrets.nats,
      });
      closing.push(() => bus.close());
      const cluster = await rig.create(NAME, 'never', { hold: '1h', maxNodes: NODES.many });
      // The nodes must be released while their bidder still answers.
      closing.push(() => switchOff(rig));
      const api = new KubeClient(await directAccess(rig, cluster));
      closing.push(() => api.close());
      const browser = await launchBrowser();
      closing.push(() => browser.close());
      const page = await browser.newPage();
      await page.goto((await rig.gateway.createLink()).url);
      await page.getByRole('link', { name: NAME }).click();

      const frames: number[][] = [];
      for (const nodes of [NODES.few, NODES.many]) {
        await fill(api, await rent(rig, bus, cluster, nodes));
        await untilDrawn(page, nodes * PODS_PER_NODE, signal);
        frames.push(await framesOf(page, (count) => churn(api, count)));
      }
      const [few = [], many = []] = frames;
      printLine(`\ncli:cluster-page: in headless Chromium with no GPU, on ${hardware()}`);
      printLine(
        `  The 95th percentile of frames while a cluster with ${NODES.many * PODS_PER_NODE} pods scrolls and changes, against one with ${NODES.few * PODS_PER_NODE}:`,
      );
      return compare('frame', many, few, FRAME_TARGET, milliseconds);
    } finally {
      for (const close of closing.reverse()) await close();
    }
  };
  return Rig.with(signal, work, 1);
}

/** Rents nodes until the cluster has `wanted`, and returns the names of the new ones. */
async function rent(rig: Rig, bus: Bus, cluster: Cluster, wanted: number): Promise<string[]> {
  const before = await rig.gateway.listNodes(NAME);
  await bus.send('ebb.v1.node-market.provision', {
    cluster: refOf(cluster),
    after: lastSequence(before),
    shapes: Array<string>(wanted - before.length).fill('small'),
    reason: 'A benchmark.',
  });
  const running = async (): Promise<string[]> =>
    (await rig.gateway.listNodes(NAME)).flatMap(({ metadata, status }) =>
      status.phase === 'Running' ? metadata.name : [],
    );
  await until('the receipts', async () => (await running()).length === wanted, rig.signal, 1_000);
  return (await running()).filter((name) => !before.some(({ metadata }) => metadata.name === name));
}

async function switchOff(rig: Rig): Promise<void> {
  if (rig.signal.aborted) return;
  await rig.gateway.updateCluster(NAME, { running: false });
  const isReleased = async (): Promise<boolean> => !(await rig.gateway.listNodes(NAME)).some(isLive);
  await until('the release of the nodes', isReleased, rig.signal, 1_000);
}

/** Kubernetes deletes the pods of a Node that does not exist, or whose taints they don't tolerate. */
async function fill(api: KubeClient, nodes: string[]): Promise<void> {
  for (const nodeName of nodes) {
    await api.create(Nodes, { metadata: { name: nodeName } });
    const names = Array.from({ length: PODS_PER_NODE }, (_, index) => `${nodeName}-${index}`);
    await Promise.all(names.map((name) => createPod(api, name, { nodeName })));
  }
}

/** Creates five pods and deletes them, in turn. No node is rented for them, since they have a scheduling gate. */
function churn(api: KubeClient, count: number): Promise<unknown> {
  return count % 10 < 5
    ? createPod(api, `churn-${count % 5}`, { schedulingGates: [{ name: 'ebbtide.dev/bench' }] })
    : api.delete(Pods, { namespace: 'default', name: `churn-${count % 5}` });
}

function createPod(api: KubeClient, name: string, spec: object): Promise<unknown> {
  return api.create(Pods, {
    metadata: { namespace: 'default', name },
    spec: { containers: [{ name: 'app', image: 'app' }], tolerations: [{ operator: 'Exists' }], ...spec },
  });
}

async function untilDrawn(page: Page, pods: number, signal: AbortSignal): Promise<void> {
  await until('the pods', async () => (await page.locator('.pods li').count()) === pods, signal, 1_000);
  const more = page.getByRole('button', { name: /more workloads/ });
  if (await more.isVisible()) await more.click();
}
