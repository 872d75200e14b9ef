import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterAll, afterEach, expect } from '@jest/globals';
import type { Page } from 'playwright-core';
import { launchBrowser } from './browser';
import { patient } from './shell';
import type { Stack } from './stack';

export const MARKUP = '<img src=x onerror=alert(1)>';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core'), 'utf8');
/** A folder for pictures of each page. */
const SHOTS = process.env['CONSOLE_SCREENSHOTS'];
/** How long Playwright waits for an element. A shorter time helps while debugging. */
const TIMEOUT_MS = Number(process.env['CONSOLE_TIMEOUT_MS'] ?? patient(60_000));
const WIDTHS = { narrow: 375, wide: 1_200 };
const LOOKS = [
  ['narrow', 'dark'],
  ...(SHOTS ? ([['narrow', 'light'] as const, ['wide', 'dark'] as const] as const) : []),
  ['wide', 'light'],
] as const;

/** The page passes axe and fits its window, both narrow and dark, and wide and light. */
async function inspectPage(name: string, page: Page) {
  await page.evaluate(`window.axe || void (function () { ${AXE} })()`);
  for (const [width, colorScheme] of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width: WIDTHS[width], height: 800 });
    if (SHOTS) {
      const path = join(SHOTS, `${name}-${width}-${colorScheme}.png`);
      await page.screenshot({ path, fullPage: true, caret: 'initial' });
    }
    const violations = await page.evaluate(
      `axe.run({ preload: false }).then(({ violations }) => violations.map(({ id, nodes }) => id + ': ' + nodes[0].html))`,
    );
    const fits = await page.evaluate('document.documentElement.scrollWidth <= innerWidth');
    expect({ violations, fits }).toEqual({ violations: [], fits: true });
  }
}

/**
 * Opens a browser for one test file, and closes it after the file's tests. Call it at the top level.
 * A test fails if the console throws, or violates its content security policy.
 * Each helper acts on `page`, unless its last argument is another page or a locator.
 */
export async function openConsole(
  stack: Stack,
  { origin = `http://${stack.network.address('console')}`, nameOfLoopback = '' } = {},
) {
  const browser = await launchBrowser(nameOfLoopback);
  const faults: string[] = [];
  /** The questions that `declining` has collected so far. */
  let declined: string[] | undefined;
  afterEach(() => expect(faults.splice(0)).toEqual([]));
  afterAll(() => browser.close());

  /** A page with its own storage. It agrees to every `confirm()`, except within `declining`. */
  async function newPage() {
    const made = await browser.newPage({
      viewport: { width: WIDTHS.wide, height: 800 },
      reducedMotion: 'reduce',
      permissions: ['clipboard-read', 'clipboard-write'],
    });
    made.setDefaultTimeout(TIMEOUT_MS);
    const isOurs = () => made.url().startsWith(origin);
    made.on('pageerror', (error) => isOurs() && faults.push(error.message));
    made.on(
      'console',
      (line) => isOurs() && /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
    );
    made.on('dialog', (dialog) => {
      if (dialog.type() === 'alert') faults.push(`alert(${dialog.message()})`);
      declined?.push(dialog.message());
      void (declined ? dialog.dismiss() : dialog.accept());
    });
    return made;
  }

  const page = await newPage();
  const see = (text: string | RegExp, on: Pick<Page, 'getByText'> = page) =>
    on.getByText(text).first().waitFor();
  return {
    origin,
    browser,
    page,
    newPage,
    see,
    /** Signs in by a link, as the stack's own account unless `api` is another's. */
    signIn: async (on = page, api: Pick<Stack['api'], 'createLink'> = stack.api) => {
      await on.goto((await api.createLink()).url);
      await on.getByRole('button', { name: 'Sign out' }).waitFor();
    },
    /** Opens a route, such as `clusters/shop/limits`. */
    visit: (route: string, on = page) => on.goto(`${origin}/#/${route}`),
    inspect: (name: string, on = page) => inspectPage(name, on),
    gone: (text: string | RegExp, on: Pick<Page, 'getByText'> = page) =>
      on.getByText(text).first().waitFor({ state: 'detached' }),
    press: (name: string, on: Pick<Page, 'getByRole'> = page) =>
      on.getByRole('button', { name, exact: true }).click(),
    go: (name: string, on: Pick<Page, 'getByRole'> = page) =>
      on.getByRole('link', { name, exact: true }).click(),
    fill: (label: string, text: string, on: Pick<Page, 'getByLabel'> = page) =>
      on.getByLabel(label, { exact: true }).fill(text),
    /** Waits until the cluster's state is `name`. */
    state: (name: string, on = page) =>
      on
        .getByRole('status')
        .filter({ hasText: new RegExp(`^${name}$`) })
        .waitFor(),
    /** Declines every `confirm()` during the work, and resolves to their questions. */
    declining: async (work: (questions: string[]) => Promise<void>) => {
      const questions = (declined = []);
      await work(questions).finally(() => (declined = undefined));
      return questions;
    },
    clipboard: (on = page) => on.evaluate<string>('navigator.clipboard.readText()'),
  };
}
