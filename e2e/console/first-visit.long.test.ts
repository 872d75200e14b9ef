import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { issue } from '@ebbtide/pki';
import { GatewayClient } from '@ebbtide/sdk';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import type { Page } from 'playwright-core';
import { pod } from '../support/cluster';
import { openConsole } from '../support/console';
import { openMailbox } from '../support/mailbox';
import { queryPds } from '../support/oauth';
import { takeVouchesBack, vouchFor } from '../support/people';
import { PUBLIC_NAME, sidePrograms } from '../support/public-name';
import { eventually, patient, sh } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const folder = join(stack.dir, 'first-visit');
// The stack's block has room for more bidders than it runs.
const [pds, main, tunnel, egress] = [4, 5, 6, 7].map((index) => stack.network.bidderPort(index)) as [
  number,
  number,
  number,
  number,
];
const PDS = `http://localhost:${pds}`;
let account: Awaited<ReturnType<typeof startPds>>;
let api: GatewayClient;

// This runs before the PDS is stopped.
afterAll(async () => {
  await api.deleteAccount();
  await eventually(() => expect(api.getAccount()).rejects.toMatchObject({ code: 'unauthorized' }));
  await takeVouchesBack(stack);
});
const { origin, browser, page, see, gone, press, fill, state, inspect } = await openConsole(stack, {
  nameOfLoopback: PUBLIC_NAME,
});
const mailbox = await openMailbox();
const { serve, startPds } = sidePrograms(stack, folder);

beforeAll(async () => {
  mkdirSync(folder);
  account = await startPds(pds, stack.env['EBB_CA_FILE'], {
    PDS_EMAIL_SMTP_URL: mailbox.url,
    PDS_EMAIL_FROM_ADDRESS: 'pds@ebbtide.test',
  });
  await vouchFor(stack, account.did);
});

async function consent(on: Page) {
  await on.locator('input[type=password]').fill(account.password);
  await press('Sign in', on);
  await press('Authorize', on);
}

async function beginSignIn(url: string, on: Page) {
  await on.goto(url);
  await fill('Handle', account.did, on);
  await press('Sign in', on);
}

describe('a new tenant', () => {
  it('is told before the first pod that no bidder serves it yet', async () => {
    await beginSignIn(origin, page);
    await consent(page);
    await see('You have no cluster yet');
    const token = await page.evaluate<string>(`localStorage.getItem('ebbtide.token.1')`);
    api = new GatewayClient({ url: stack.env['EBB_URL']!, token, ca: stack.ca });
    await see('No bidder serves you yet, so your pods would wait. 2 bidders will');
    await page.getByText('The bidders').click();
    await inspect('unserved');
  });

  it('sees in plain words why a NodeClaim was declined', async () => {
    await fill('New cluster', 'first');
    await press('Create');
    await state('Awake');
    const env = { ...stack.env, KUBECONFIG: join(folder, 'kubeconfig') };
    writeFileSync(env.KUBECONFIG, await api.kubeconfig('first'));
    await sh('kubectl', ['apply', '-f', '-'], { env, input: JSON.stringify(pod('hello')) });
    await see('No bidder that was asked serves this account.');
    expect(await page.locator('main').textContent()).not.toMatch(/submitRfp|Forbidden|does not deal/);
    await inspect('declined');
  });

  it('is associated with the code that its PDS mails, and its password goes nowhere else', async () => {
    const receivers = new Set<string>();
    page.on('request', (request) => {
      const sent = JSON.stringify([decodeURIComponent(request.url()), request.headers(), request.postData()]);
      if (sent.includes(account.password)) receivers.add(new URL(request.url()).origin);
    });
    const [loaded] = await Promise.all([
      page.waitForResponse(/\/associate\?/),
      press('Associate my account'),
    ]);
    expect(loaded.headers()['content-security-policy']).toContain(`; connect-src ${PDS}; `);
    await fill('Main password', 'another password');
    await press('Mail me the code');
    await see('That password is wrong.');
    await inspect('association-password');
    await fill('Main password', account.password);
    await press('Mail me the code');
    await fill('Code', 'AAAAA-AAAAA');
    await press('Associate');
    await see('That code is wrong');
    await inspect('association-code');

    expect(mailbox.messages.map(({ to }) => to)).toEqual([account.email]);
    await fill('Code', /\b[A-Z2-7]{5}-[A-Z2-7]{5}\b/.exec(mailbox.messages[0]!.text)![0]);
    await press('Associate');
    await page.waitForURL(`${origin}/#/clusters/first`);
    expect([...receivers]).toEqual([PDS]);
    expect(await page.evaluate('JSON.stringify([localStorage, sessionStorage])')).not.toContain(
      account.password,
    );
    // The one session that is left came with the account.
    expect(queryPds(folder, 'select * from refresh_token where did = ?', account.did)).toHaveLength(1);
    expect((await api.getAssociation()).state).toBe('associated');
  });

  it('gets its pod running', async () => {
    await page
      .getByRole('article')
      .getByText('Ready', { exact: true })
      .waitFor({ timeout: patient(120_000) });
    const env = { ...stack.env, KUBECONFIG: join(folder, 'kubeconfig') };
    await sh('kubectl', ['wait', '--for=condition=Ready', `--timeout=${patient(60)}s`, 'pod/hello'], { env });
    await gone('Before your pods can run');
    await page.goto(`${origin}/#/`);
    await see('2 bidders will serve you.');
    await inspect('served');
  });

  it('sees its node go when it is suspended', async () => {
    const nodes = page.locator('.figures > div', { hasText: /^Nodes/ }).locator('dd');
    await see(/^1\b/, nodes);
    await stack.api.updateAccount(account.did, { suspended: true });
    try {
      await see('Your account is suspended');
      await nodes.getByText(/^0\b/).waitFor({ timeout: patient(60_000) });
    } finally {
      await stack.api.updateAccount(account.did, { suspended: false });
    }
  });

  it('is not asked for its password by an address that names another PDS', async () => {
    await page.goto(`${origin}/associate?pds=${PDS}`);
    await see('This page is out of date');
    expect(await page.locator('input').count()).toBe(0);
  });
});

describe('the console at a host name', () => {
  const clients = () =>
    queryPds(folder, 'select * from token where did = ? order by id', account.did).map(
      ({ clientId, clientAuth }) => [clientId, JSON.parse(clientAuth).method],
    );

  it('signs in as a public client, with a pasted address, if its CA is private', async () => {
    const context = await browser.newContext({ ignoreHTTPSErrors: true });
    const [tab, atPds] = [await context.newPage(), await context.newPage()];
    await beginSignIn(`https://${PUBLIC_NAME}:${new URL(stack.env['EBB_URL']!).port}`, tab);
    // The PDS redirects to port 80, where nothing of ours listens. Playwright's own routes do not see redirects.
    const devTools = await context.newCDPSession(atPds);
    await devTools.send('Fetch.enable', { patterns: [{ urlPattern: 'http://127.0.0.1/*' }] });
    const address = new Promise<string>((resolve) =>
      devTools.on('Fetch.requestPaused', ({ requestId, request }) => {
        void devTools
          .send('Fetch.fulfillRequest', { requestId, responseCode: 204 })
          .then(() => resolve(request.url));
      }),
    );
    await atPds.goto((await tab.getByRole('link', { name: 'Sign in at your PDS' }).getAttribute('href'))!);
    await consent(atPds);
    await inspect('sign-in-paste', tab);
    await fill('Address', await address, tab);
    await press('Finish', tab);
    await see('Cost this month', tab);
    expect(clients().at(-1)).toEqual([expect.stringMatching(/^http:\/\/localhost\?/), 'none']);
    await context.close();
  });

  it('is redirected back as a confidential client, if its certificate is public', async () => {
    const url = `https://${PUBLIC_NAME}:${main}`;
    const pair = await issue(stack.record.ca, {
      commonName: PUBLIC_NAME,
      hosts: [PUBLIC_NAME],
      usage: 'server',
    });
    for (const name of ['cert', 'key'] as const) writeFileSync(join(folder, name), pair[name]);
    await serve('gateway/main.js', main, {
      ...stack.secondGateway('none', { main, tunnel, egress }),
      EBBTIDE_PUBLIC_URL: url,
      EBBTIDE_TLS_CERT: join(folder, 'cert'),
      EBBTIDE_TLS_KEY: join(folder, 'key'),
      EBBTIDE_TLS_CA: undefined,
    });
    const tab = await browser.newPage({ ignoreHTTPSErrors: true });
    await beginSignIn(`${url}/#/plan`, tab);
    await consent(tab);
    await see('Paste your manifests', tab);
    expect(tab.url()).toBe(`${url}/#/plan`);
    expect(clients().at(-1)).toEqual([`${url}/oauth-client-metadata.json`, 'private_key_jwt']);
    await tab.close();
  });
});
