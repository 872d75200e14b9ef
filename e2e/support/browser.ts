import { ensureTestTools } from '@ebbtide/toolchain';
import { chromium } from 'playwright-core';

/** Headless, and no name leads it anywhere but to loopback. */
export async function launchBrowser(nameOfLoopback?: string) {
  const rules = [
    ...(nameOfLoopback ? [`MAP ${nameOfLoopback} 127.0.0.1`] : []),
    'MAP * ~NOTFOUND',
    'EXCLUDE localhost',
    'EXCLUDE 127.0.0.1',
  ];
  const args = [
    '--disable-gpu',
    '--disable-quic',
    '--no-proxy-server',
    `--host-resolver-rules=${rules.join(', ')}`,
  ];
  return chromium.launch({ executablePath: (await ensureTestTools())['chromium'], args });
}
