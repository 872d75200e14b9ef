import { homeNamespace } from '@ebbtide/sdk';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import type { Page } from 'playwright-core';
import { pod } from '../support/cluster';
import { openConsole } from '../support/console';
import { Person, takeVouchesBack } from '../support/people';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const { origin, browser, newPage, see, gone, press, go, fill, signIn, visit, inspect } =
  await openConsole(stack);
let person: Person;

beforeAll(async () => {
  person = await Person.signedIn(stack, 'session');
});
afterAll(async () => {
  await stack.api.updateAccount(person.did, { suspended: false });
  await person.ebb('account', 'delete', '--wait');
  await takeVouchesBack(stack);
});

async function signedInPage(api = stack.api) {
  const page = await newPage();
  await signIn(page, api);
  return page;
}

async function endSignIn(page: Page, api = stack.api) {
  const [, claims] = (await page.evaluate<string>(`localStorage.getItem('ebbtide.token.1')`)).split('.');
  await api.revokeToken(JSON.parse(Buffer.from(claims!, 'base64url').toString()).jti);
  await see('Your sign-in has ended', page);
}

async function signInByPassword(page: Page, account: string, password: string) {
  await press('Use an app password instead', page);
  await fill('Handle', account, page);
  await fill('App password', password, page);
  await press('Sign in', page);
}

const figure = (name: string, page: Page) =>
  page.locator('.figures > div', { has: page.getByText(name, { exact: true }) }).locator('dd');

describe('a sign-in link', () => {
  it('is kept while the gateway is away, also through a reload', async () => {
    const page = await newPage();
    await page.route('**/v1/**', (route) => route.abort());
    await page.goto((await stack.api.createLink()).url);
    await see("Can't reach the gateway", page);
    await page.reload();
    await see("Can't reach the gateway", page);
    expect([page.url(), await page.getByText('used already').count()]).toEqual([`${origin}/#/`, 0]);
    await inspect('link-kept', page);
    await page.unroute('**/v1/**');
    await press('Try the link again', page);
    await see('Cost this month', page);
    await gone("Can't reach the gateway", page);
    await page.close();
  });
});

describe('the sign-in form', () => {
  it('does not send a main password to the gateway', async () => {
    const page = await newPage();
    const sent: string[] = [];
    page.on('request', (request) => sent.push(request.postData() ?? ''));
    await page.goto(origin);
    await signInByPassword(page, person.handle, person.password);
    await see('That was not sent', page);
    expect(sent.join()).not.toContain(person.password);
    await page.close();
  });
});

describe('an ended sign-in', () => {
  it("leaves nothing of one account in another's, in any tab", async () => {
    const context = await browser.newContext();
    const [page, other] = [await context.newPage(), await context.newPage()];
    await signIn(page, person.api);
    await visit('plan', page);
    await fill('Manifests', JSON.stringify(pod('private')), page);
    await press('Show the plan', page);
    await see('default/private', page);
    await visit('', other);
    await fill('New cluster', 'private', other);
    await endSignIn(page, person.api);
    await see('Your sign-in has ended', other);

    await signInByPassword(page, stack.account, stack.appPassword);
    for (const tab of [page, other]) {
      await tab.getByRole('link', { name: 'Operator' }).waitFor();
      expect(await tab.getByLabel('New cluster').inputValue()).toBe('');
      await go('Plan', tab);
      expect(await tab.getByLabel('Manifests').inputValue()).toContain('name: web');
      expect(await tab.content()).not.toMatch(new RegExp(`private|${person.handle}`));
    }
    await context.close();
  });

  it('has two ways out: back to the page, and signing out', async () => {
    const page = await signedInPage();
    await go('Plan', page);
    await fill('Manifests', 'mine', page);
    await endSignIn(page);
    await page.keyboard.press('Escape');
    await see('You are not signed in', page);
    expect(await page.getByLabel('Manifests').inputValue()).toBe('mine');
    await press('Sign in again', page);
    await inspect('sign-in-ended', page);
    await press('Sign out, and discard this page', page);
    await see('Sign in with your atproto account', page);
    expect(page.url()).toBe(`${origin}/`);
    await page.close();
  });
});

describe('the page of clusters', () => {
  it('follows a quota, a suspension and its end', async () => {
    const page = await signedInPage(person.api);
    await person.api.applyClusters({ clusters: [{ name: 'held', running: false }] });
    await page.getByRole('link', { name: /^held/ }).waitFor();
    await stack.api.updateAccount(person.did, { quotas: { nodes: 7 } });
    await see('0 of 7', figure('Nodes', page));

    await stack.api.updateAccount(person.did, { suspended: true });
    await see('Your account is suspended', page);
    expect(await page.getByText('held').count()).toBe(0);
    await page.reload();
    await see('Your account is suspended', page);
    await stack.api.updateAccount(person.did, { quotas: { nodes: 3 } });
    await see('0 of 3', figure('Nodes', page));
    expect(await page.getByText('Loading…').count()).toBe(0);
    await inspect('suspended', page);

    await stack.api.updateAccount(person.did, { suspended: false });
    await page.getByRole('link', { name: /^held/ }).waitFor();
    await page.close();
  });
});

describe('an authorisation that ends in days', () => {
  it('is announced, and is renewed from the page', async () => {
    const page = await signedInPage(person.api);
    const patch = { stringData: { expiresAt: new Date(Date.now() + 2 * 86_400_000).toISOString() } };
    await stack.hosting(
      'patch',
      'secret/atproto',
      '-n',
      homeNamespace(person.did),
      '-p',
      JSON.stringify(patch),
    );
    await see('Your authorisation to rent nodes ends on', page);
    await inspect('authorisation-ends', page);
    const { length } = await person.api.listTokens();

    await press('Sign in again', page);
    await press('Sign in', page);
    await page.locator('input[type=password]').fill(person.password);
    await press('Sign in', page);
    await press('Authorize', page);
    await see('Cost this month', page);
    expect(await page.getByText('Your authorisation to rent').count()).toBe(0);
    await eventually(async () => expect(await person.api.listTokens()).toHaveLength(length));
    await page.close();
  });
});

describe('a plan', () => {
  let page: Page;
  beforeAll(async () => {
    page = await signedInPage();
    await go('Plan', page);
  });
  async function plan(items: object[], padTo = 0) {
    await fill('Manifests', JSON.stringify({ apiVersion: 'v1', kind: 'List', items }).padEnd(padTo), page);
    await press('Show the plan', page);
  }
  const picky = (count: number) =>
    Array.from({ length: count }, (_, index) =>
      pod(`p${index}`, { spec: { nodeSelector: { [`key${index}`]: 'x' } } }),
    );

  it('gives the cause when pods fit no shape', async () => {
    await plan([pod('huge', { cpu: '6400' })]);
    await see(/No place for default\/huge\..*cpu/i, page);
    await see('No node would be rented', page);
    expect(await page.getByText('No node is needed').count()).toBe(0);
    await inspect('plan-unplaced', page);
  });

  it('shows every kind of unplaced pod, or how many it leaves out', async () => {
    await plan(picky(13));
    await see('No place for default/p12.', page);
    expect(await page.getByText(/^No place for/).count()).toBe(13);
    await plan(picky(53));
    await see('3 more reasons not shown', page);
  });

  it('takes as many characters as it says, however JSON escapes them', async () => {
    const long = { ...pod('long'), metadata: { name: 'long', annotations: { quotes: '"'.repeat(29_000) } } };
    await plan([long], 60_000);
    await page.getByRole('cell', { name: 'default/long' }).waitFor();
    await plan([long], 60_001);
    await see('“Manifests” must be text of 1 to 60000 characters', page);
  });

  it('is marked as out of date after an edit', async () => {
    await plan([pod('edited')]);
    await page.getByRole('cell', { name: 'default/edited' }).waitFor();
    await page.getByLabel('Manifests').press('x');
    await see('This plan is out of date', page);
    await inspect('plan-stale', page);
    await page.keyboard.press('Backspace');
    await gone('This plan is out of date', page);
  });
});
