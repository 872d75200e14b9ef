import { afterAll, describe, expect, it } from '@jest/globals';
import { deployment, pod, TestCluster } from '../support/cluster';
import { MARKUP, openConsole } from '../support/console';
import { Person, takeVouchesBack } from '../support/people';
import { eventually, patient } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const { origin, page, newPage, inspect, see, press, go, fill, state } = await openConsole(stack);
let cluster: TestCluster;

afterAll(async () => {
  await takeVouchesBack(stack);
  await stack.tryEbb(['cluster', 'delete', 'shop', '--wait']);
});

describe('the gateway', () => {
  it('serves the page under a strict policy, and refuses what another site sends', async () => {
    const policy = (await fetch(origin)).headers.get('content-security-policy');
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
    expect((await stack.http('GET', '/', { token: '' })).body).toContain('<title>Ebbtide');
    const statuses = [
      { origin: 'https://elsewhere.example' },
      { 'sec-fetch-site': 'cross-site' },
      { 'sec-fetch-site': 'same-origin' },
    ].map(async (headers) => (await stack.http('GET', '/v1/clusters', { headers })).status);
    expect(await Promise.all(statuses)).toEqual([403, 403, 200]);
    expect((await stack.http('GET', '/console/../main.js', { token: '' })).status).toBe(404);
  });
});

describe('a tenant', () => {
  it('arrives signed in by a link, which works once', async () => {
    const { url } = await stack.api.createLink();
    expect((await stack.http('GET', '/v1/clusters', { token: url.split('/').at(-1) })).status).toBe(403);
    await page.goto(url);
    await see('Cost this month');
    expect(page.url()).toBe(`${origin}/#/`);
    const late = await newPage();
    await late.goto(url);
    await see('That link was used already', late);
    await inspect('sign-in', late);
    await late.close();
  });

  it('creates a cluster by keyboard, and keeps what was typed through a refusal', async () => {
    await page.getByRole('button', { name: 'Sign out' }).focus();
    await page.keyboard.press('Tab');
    await page.keyboard.type('Shop\n');
    await see(/“New cluster” must be 1 to 63 lowercase/);
    expect(await page.getByLabel('New cluster').inputValue()).toBe('Shop');
    await page.keyboard.press('ControlOrMeta+a');
    await page.keyboard.type('shop\n');
    await state('Awake');
    cluster = await TestCluster.open(stack, 'shop');
  });

  it('edits limits', async () => {
    await go('Limits');
    await fill('Most nodes', 'many');
    await fill('Hold', '1s');
    await press('Save');
    await see(/“Most nodes” must be a whole number/);
    await fill('Most nodes', '2');
    await press('Save');
    await see('Saved.');
    expect((await stack.api.getCluster('shop')).spec.scaling).toEqual({ maxNodes: 2, hold: '1s' });
    await inspect('limits');
  });

  it('sees nodes come with their pods, and why one waits, without a reload', async () => {
    await go('Overview');
    await see('No node is rented');
    await cluster.apply(deployment('web', 2, { cpu: '400m' }));
    await page.getByRole('article').getByText('Ready', { exact: true }).waitFor();
    await cluster.apply(deployment('search', 1, { cpu: '2500m' }));
    await eventually(async () => expect(await page.locator('.pods li:not(.starting)').count()).toBe(3));
    await cluster.apply(pod('picky', { spec: { nodeSelector: { colour: 'teal' } } }));
    await see(/colour/);
    expect(await page.getByRole('article').first().innerText()).toMatch(/CPU\s+0\.8 of/);
    expect(await page.locator('.steps .taken').count()).toBe(12);
    expect(await page.locator('svg.cores').getAttribute('aria-label')).toMatch(
      /reached 3\.\d cores.*up to 2 nodes/,
    );
    await cluster.kubectl('delete', 'deployment/search');
    await eventually(async () => expect(await page.getByRole('article').count()).toBe(1));
    await inspect('cluster');
    await cluster.kubectl('delete', 'pod/picky', 'deployment/web', '--wait=false');
  });

  it('keeps secrets, whose markup stays text', async () => {
    await go('Secrets');
    await see('It has no secret yet');
    await fill('Path', 'shop/database');
    await fill('Key', 'password');
    await fill('Value', ` ${MARKUP} é\n`);
    await press('Store');
    await see('shop/database is at version 1');
    expect((await stack.api.getSecret('shop', { path: 'shop/database' })).entries).toEqual([
      { key: 'password', base64: Buffer.from(` ${MARKUP} é\n`).toString('base64') },
    ]);
    await inspect('secrets');
    await press('Show shop/database');
    await page.getByRole('dialog').getByText(MARKUP).waitFor();
    await page.keyboard.press('Escape');
    expect(await page.evaluate('document.activeElement.ariaLabel')).toBe('Show shop/database');
  });

  it('downloads a kubeconfig that works until it is revoked, and shares with one who signs in by OAuth', async () => {
    const guest = await Person.create(stack, 'guest');
    await guest.vouch();
    const theirs = await newPage();
    await theirs.goto(origin);
    await fill('Handle', guest.handle, theirs);
    await press('Sign in', theirs);
    await theirs.locator('input[type=password]').fill(guest.password);
    await press('Sign in', theirs);
    await press('Authorize', theirs);
    await see('You have no cluster yet', theirs);
    await inspect('empty', theirs);

    await go('Access');
    const [download] = await Promise.all([page.waitForEvent('download'), press('Download')]);
    const kubectl = async () =>
      (await cluster.startKubectl(['--kubeconfig', await download.path(), 'get', 'nodes']).done).code;
    expect(await kubectl()).toBe(0);
    await fill('Handle', guest.handle);
    await press('Share');
    await see('Shared with you', theirs);
    await inspect('access');
    for (const grant of ['download', guest.handle.replace('.', '-')]) {
      await press(`Revoke ${grant}`);
      await press('Revoke', page.getByRole('dialog'));
      await page.getByRole('dialog').waitFor({ state: 'detached' });
    }
    await see('You have no cluster yet', theirs);
    expect(await kubectl()).toBe(1);
    await theirs.close();
  });

  it('sees a plan and its price, and keeps a manifest through a lost connection and an ended sign-in', async () => {
    await go('Plan');
    await press('Show the plan');
    await see('A month, if always on');
    await inspect('plan');
    await fill(
      'Manifests',
      JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: MARKUP }, spec: MARKUP }),
    );
    await press('Show the plan');
    await page.getByRole('alert').waitFor();
    expect(await page.locator('main img').count()).toBe(0);

    await fill('Manifests', JSON.stringify(pod('kept')));
    await page.route('**/v1/**', (route) => route.abort());
    await press('Show the plan');
    await see(/Can't reach the gateway/);
    const [, claims] = (await page.evaluate<string>(`localStorage.getItem('ebbtide.token.1')`)).split('.');
    await stack.api.revokeToken(JSON.parse(Buffer.from(claims!, 'base64url').toString()).jti);
    await see('The connection is lost');
    await page.unroute('**/v1/**');
    await see('Your sign-in has ended');
    await inspect('sign-in-again');
    await press('Use an app password instead');
    await fill('App password', stack.appPassword);
    await press('Sign in');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await press('Show the plan');
    await page.getByRole('cell', { name: 'default/kept' }).waitFor();
  });

  it('looks at a sleeping cluster without waking it, and then wakes it', async () => {
    await stack.api.updateCluster('shop', { sleepAfter: '1s' });
    await go('Clusters');
    await page.getByRole('link', { name: /^shop\s*Asleep/ }).waitFor({ timeout: patient(120_000) });
    await inspect('clusters');
    const { asleepSince, usedUntil } = await cluster.status();
    await page.getByRole('link', { name: /^shop/ }).click();
    await see('If always on');
    await inspect('asleep');
    await go('Secrets');
    await see('shop/database');
    expect(await cluster.status()).toMatchObject({ reason: 'asleep', asleepSince, usedUntil });
    await press('Wake');
    await state('Awake');
  });
});

describe('the operator', () => {
  it('sees accounts, bidders, and a cluster as it begins to fail', async () => {
    await go('Operator');
    await see('Every cluster can start');
    await see('The operator lists it.');
    await stack.api.updateCluster('shop', { sleepAfter: 'never' });
    await stack.api.updateAccount(stack.account, { quotas: { storage: '1Mi' } });
    try {
      const input = JSON.stringify({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'large' },
        data: { x: 'x'.repeat(1_000_000) },
      });
      await cluster.startKubectl(['create', '-f', '-'], { input }).done;
      await page.getByRole('cell', { name: /quota for storage is 1Mi/ }).waitFor();
      await inspect('operator');
    } finally {
      await stack.api.updateAccount(stack.account, { quotas: { storage: null } });
    }
  });

  it('shows when a TTL ends, and offers no deletion of a protected cluster', async () => {
    await stack.api.applyClusters({ clusters: [{ name: 'brief', running: false, ttl: '1h' }] });
    await page.goto(`${origin}/#/`);
    await see('Will be deleted on');
    await page.goto(`${origin}/#/clusters/brief`);
    await see('It will be deleted with all its data');
    await stack.api.updateCluster('brief', { ttl: null, protected: true });
    await see('It is protected against deletion.');
    expect(await page.getByRole('button', { name: 'Delete brief' }).count()).toBe(0);
    await stack.api.updateCluster('brief', { protected: false });
    await stack.ebb('cluster', 'delete', 'brief', '--wait');
  });

  it('switches a cluster off, and deletes it only by its name', async () => {
    await page.goto(`${origin}/#/clusters/shop`);
    await press('Switch off shop');
    await press('Switch off', page.getByRole('dialog'));
    await state('Off');
    await press('Delete shop');
    await fill('Type its name', 'other');
    await page.keyboard.press('Enter');
    await see('That is not shop');
    await fill('Type its name', 'shop');
    await page.keyboard.press('Enter');
    await see('Cost this month');
    await page.getByRole('link', { name: /^shop/ }).waitFor({ state: 'detached' });
    await press('Sign out');
    await see('Sign in with your atproto account');
  });
});
