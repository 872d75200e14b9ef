import { ensureTestTools } from '@ebbtide/toolchain';
import { chromium, type Browser, type Page } from 'playwright-core';

/** A page that drops one frame in twenty doubles its figure. */
export const FRAME_TARGET = 1.5;
const ROUNDS = 5;
const CHANGE_MS = 200;

const SCROLL_PAGE = 'scrollTo(0, (scrollY + 40) % (document.documentElement.scrollHeight - innerHeight))';

/** A script that takes this step in each of 180 frames, and gives the 95th percentile of their lengths. */
const scrolling = (step: string): string => `(async () => {
  const lengths = [];
  for (let last = await new Promise(requestAnimationFrame); lengths.length < 180; ) {
    ${step};
    const now = await new Promise(requestAnimationFrame);
    lengths.push(now - last);
    last = now;
  }
  return lengths.sort((a, b) => a - b)[171];
})()`;

export async function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: (await ensureTestTools())['chromium'],
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
}

/** The frame time of each round of scrolling, while `change` is called five times a second. */
export async function framesOf(
  page: Page,
  change: (count: number) => Promise<unknown>,
  step = SCROLL_PAGE,
): Promise<number[]> {
  let changes = 0;
  const changing = setInterval(() => void change(changes++).catch(() => undefined), CHANGE_MS);
  try {
    const frames: number[] = [];
    while (frames.length < ROUNDS) frames.push(await page.evaluate<number>(scrolling(step)));
    return frames;
  } finally {
    clearInterval(changing);
  }
}
