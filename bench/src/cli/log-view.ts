import { KubeClient, Pods } from '@ebbtide/controller-kit';
import { KEPT_LOGS } from '@ebbtide/sdk';
import type { Page } from 'playwright-core';
import { Rig } from '../control-plane/rig';
import { compare, hardware, milliseconds, printLine, timeOf } from '../figures';
import { until } from '../until';
import { FRAME_TARGET, framesOf, launchBrowser } from './frames';

const NAME = 'talkative';
const OPENINGS = 5;
const linesOf = (count: number): string => `yes $(printf %0100d 0) | head -n ${count}`;
const BASELINE = { name: 'small', script: linesOf(300), bytes: 300 * 101 };
/** Each prints more than is kept: about 10,000 lines of it, 150,000, or one. */
const LARGEST = {
  ordinary: linesOf(11_000),
  // A container that exits straight after so many lines can lose the last of them.
  short: 'seq 100000 270000; sleep 5',
  unbroken: `${linesOf(11_000)} | tr -d '\\n'; echo`,
};

/** Upwards from the end, ten times as fast as a page is scrolled, so that most frames show new text. */
const SCROLL_LOG = `{
  const log = document.querySelector('.log');
  log.scrollTop = (log.scrollTop - 400) % (log.scrollHeight - log.clientHeight);
}`;

/** Opens and scrolls logs of the largest size that is kept, and one of 300 lines. */
export function logView(signal: AbortSignal): Promise<boolean> {
  const work = async (rig: Rig): Promise<boolean> => {
    await rig.create(NAME, 'never', { hold: '0' });
    const largest = Object.entries(LARGEST).map(([name, script]) => ({
      name,
      script,
      bytes: KEPT_LOGS.containerBytes,
    }));
    await keep(rig, [BASELINE, ...largest]);
    const browser = await launchBrowser();
    try {
      const page = await browser.newPage();
      await page.goto((await rig.gateway.createLink()).url);
      await page.getByRole('link', { name: NAME }).click();
      const baseline = await measure(page, BASELINE.name);
      printLine(`\ncli:log-view: in headless Chromium with no GPU, on ${hardware()}`);
      let isSmooth = true;
      for (const { name } of largest) {
        const { openings, frames } = await measure(page, name);
        printLine(
          `  1 MiB of ${name} lines, against 300 lines. The time to open it, and the 95th percentile of frames:`,
        );
        compare('open', openings, baseline.openings, undefined, milliseconds);
        isSmooth = compare('frame', frames, baseline.frames, FRAME_TARGET, milliseconds) && isSmooth;
      }
      return isSmooth;
    } finally {
      await browser.close();
    }
  };
  return Rig.with(signal, work, 1);
}

/** Runs a pod for each log, and waits until all their output is kept. */
async function keep(rig: Rig, logs: (typeof BASELINE)[]): Promise<void> {
  const api = new KubeClient(await rig.access(NAME));
  try {
    for (const { name, script } of logs) {
      const containers = [{ name: 'app', image: 'ebbtide.local/busybox:1', command: ['sh', '-c', script] }];
      await api.create(Pods, {
        metadata: { namespace: 'default', name },
        spec: { restartPolicy: 'Never', containers },
      });
    }
  } finally {
    api.close();
  }
  const areKept = async (): Promise<boolean> => {
    const kept = await rig.gateway.listLogs(NAME);
    return logs.every(({ name, bytes }) =>
      kept.some((log) => log.pod === name && log.complete && log.bytes === bytes),
    );
  };
  await until('the logs', areKept, rig.signal, 1_000);
}

async function measure(page: Page, pod: string): Promise<{ openings: number[]; frames: number[] }> {
  const openings: number[] = [];
  while (openings.length < OPENINGS) {
    await page.getByRole('link', { name: 'Logs', exact: true }).click();
    const href = await page.getByRole('link', { name: `default/${pod}` }).getAttribute('href');
    const open = `(async () => {
      location.hash = ${JSON.stringify(href)};
      while (!document.querySelector('.log')) await new Promise(requestAnimationFrame);
      for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
    })()`;
    openings.push(await timeOf(() => page.evaluate(open)));
  }
  await page.locator('.log').scrollIntoViewIfNeeded();
  return { openings, frames: await framesOf(page, () => Promise.resolve(), SCROLL_LOG) };
}
