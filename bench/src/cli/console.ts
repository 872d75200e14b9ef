import { Clusters, homeNamespace } from '@ebbtide/sdk';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { readRecord, StackNetwork } from '@ebbtide/local-stack';
import type { Page } from 'playwright-core';
import { Rig } from '../control-plane/rig';
import { compare, hardware, milliseconds, printLine, size, sum, verdictOf } from '../figures';
import { until } from '../until';
import { FRAME_TARGET, framesOf, launchBrowser } from './frames';

const FIRST_LOAD_BYTES = 200_000;
const COUNTS = { few: 30, many: 1_000 };

export function cliConsole(signal: AbortSignal): Promise<boolean> {
  return Rig.with(signal, async (rig) => {
    const browser = await launchBrowser();
    const hosting = new KubeClient(loadKubeconfig(rig.session.hostKubeconfig));
    try {
      const page = await browser.newPage();
      const lengths: number[] = [];
      page.on('response', (response) => lengths.push(Number(response.headers()['content-length'] ?? 0)));
      await page.goto((await rig.gateway.createLink()).url);
      await page.getByText('You have no cluster yet').waitFor();
      const bytes = sum(lengths);
      const few = await framesWith(rig, hosting, page, 0, COUNTS.few);
      const many = await framesWith(rig, hosting, page, COUNTS.few, COUNTS.many);

      printLine(`\ncli:console: in headless Chromium with no GPU, on ${hardware()}`);
      const isSmall = bytes < FIRST_LOAD_BYTES;
      printLine(
        `first load  ${size(bytes)} as sent   target ${FIRST_LOAD_BYTES / 1_000} kB: ${verdictOf(isSmall)}`,
      );
      printLine(
        `  The 95th percentile of frames while a list of ${COUNTS.many} scrolls and changes, against one of ${COUNTS.few}:`,
      );
      return compare('frame', many, few, FRAME_TARGET, milliseconds) && isSmall;
    } finally {
      hosting.close();
      await browser.close();
    }
  });
}

/** The clusters are off, so that they start nothing. One of them changes five times a second. */
async function framesWith(
  rig: Rig,
  hosting: KubeClient,
  page: Page,
  present: number,
  wanted: number,
): Promise<number[]> {
  const { account } = rig.session;
  const store = `https://${new StackNetwork(readRecord(rig.stack).block).address('etcd')}`;
  for (let count = present; count < wanted; count++) {
    const metadata = { namespace: homeNamespace(account), name: `cluster-${count}` };
    await hosting.create(Clusters, {
      metadata,
      spec: { id: String(count).padStart(20, '0'), account, store, running: false, grants: [] },
    });
  }
  const isDrawn = async (): Promise<boolean> =>
    (await page.locator('.clusters .badge.calm').count()) === wanted;
  await until('the list', isDrawn, rig.signal, 1_000);
  return framesOf(page, (count) => rig.gateway.updateCluster('cluster-0', { maxNodes: (count % 2) + 1 }));
}
