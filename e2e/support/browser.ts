import { ensureTestTools } from '@ebbtide/toolchain';
import { chromium } from 'playwright-core';

/** Headless, and it resolves no name but localhost. */
export async function launchBrowser() {
  const args = [
    '--disable-gpu',
    '--disable-quic',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
  ];
  return chromium.launch({ executablePath: (await ensureTestTools())['chromium'], args });
}
