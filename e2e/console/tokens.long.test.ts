import { afterAll, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { GatewayClient } from '@ebbtide/sdk';
import { openConsole } from '../support/console';
import { Stack } from '../support/stack';

const CLUSTERS = ['tokens-a', 'tokens-b', 'tokens-c'];
const stack = await Stack.open();
const { page, signIn, inspect, see, press, go, fill, clipboard } = await openConsole(stack);

const rowOf = (text: string) => page.getByRole('row').filter({ hasText: text });
const clientWith = (token: string) => new GatewayClient({ url: stack.env['EBB_URL']!, token, ca: stack.ca });
const choose = (label: string, option: string | string[]) =>
  page.getByLabel(label, { exact: true }).selectOption(option);

/** Submits the form, and copies the new token. */
async function create(name: string) {
  await fill('Name', name);
  await press('Create token');
  await press('Copy the token');
  await see('Copied');
  return clipboard();
}

async function revoke(subject: string) {
  await press(`Revoke ${subject}`);
  await press('Revoke', page.getByRole('dialog'));
  await rowOf(subject.replace('sign-in ', '')).waitFor({ state: 'detached' });
}

beforeAll(async () => {
  await stack.api.applyClusters({ clusters: CLUSTERS.map((name) => ({ name, running: false })) });
  await signIn();
});

beforeEach(async () => {
  await page.reload();
  await go('Tokens');
});

afterAll(async () => {
  for (const { name } of await stack.api.listTokens())
    if (name?.startsWith('page-')) await stack.api.revokeToken(name);
  for (const name of CLUSTERS) await stack.tryEbb(['cluster', 'delete', name, '--wait']);
});

describe('the page of tokens', () => {
  it('shows a new token once, and revokes it', async () => {
    const token = await create('page-all');
    await see('All clusters', rowOf('page-all'));
    await inspect('tokens-new');
    expect(await clientWith(token).getAccount()).toMatchObject({ account: stack.account });
    await go('Clusters');
    await go('Tokens');
    await rowOf('page-all').waitFor();
    expect(await page.content()).not.toContain(token);
    expect(await page.evaluate('JSON.stringify([localStorage, sessionStorage])')).not.toContain(token);
    await revoke('page-all');
    await expect(clientWith(token).getAccount()).rejects.toMatchObject({ code: 'unauthorized' });
  });

  it('limits a token to chosen clusters, and shows when it loses one', async () => {
    await choose('Scope', 'Chosen clusters');
    await choose('Clusters', ['tokens-a', 'tokens-b']);
    await choose('Role', 'edit');
    await inspect('tokens-form');
    const token = await create('page-some');
    await see('tokens-a, tokens-b, with the role edit', rowOf('page-some'));
    const reached = await clientWith(token).listClusters();
    expect(reached.map(({ metadata }) => metadata.name)).toEqual(['tokens-a', 'tokens-b']);
    await stack.ebb('cluster', 'delete', 'tokens-b', '--wait');
    await see('It no longer reaches tokens-b.', rowOf('page-some'));
    await revoke('page-some');
    expect(await page.content()).not.toContain(token);
  });

  it('limits a token to the clusters that it creates, and marks each bad field', async () => {
    const refused = async (text: string, label: string) => {
      await press('Create token');
      await see(text);
      expect(await page.locator('.field:has([aria-invalid]) label').allInnerTexts()).toEqual([label]);
    };
    await stack.api.createToken({ name: 'page-taken' });
    await fill('Name', 'page-taken');
    await refused('You already have a token named page-taken', 'Name');
    await choose('Scope', 'Chosen clusters');
    await refused('“Clusters” must be a list of 1 to 20', 'Clusters');
    await choose('Scope', 'Clusters that it creates');
    await fill('Longest life of a cluster', 'long');
    await refused('“Longest life of a cluster” must be', 'Longest life of a cluster');
    await fill('Longest life of a cluster', '2h');
    await fill('Lasts', '8h');
    await create('page-own');
    await press('Done');
    await see('They are named page-own-…, and last at most 2h.', rowOf('page-own'));
    const made = (await stack.api.listTokens()).find(({ name }) => name === 'page-own')!;
    expect(made.scope).toEqual({ role: 'admin', ownClusters: { prefix: 'page-own-', maxTtl: '2h' } });
    expect(Date.parse(made.expiresAt) - Date.parse(made.createdAt)).toBe(8 * 3_600_000);
  });

  it('follows what is done elsewhere, and revokes a console link', async () => {
    await see('This browser');
    const token = (await stack.api.createLink()).url.split('/').at(-1)!;
    const { id } = (await stack.api.listTokens()).findLast(({ link }) => link)!;
    await see('An unopened console link', rowOf(id));
    await revoke(`sign-in ${id}`);
    await expect(clientWith(token).getAccount()).rejects.toMatchObject({ code: 'unauthorized' });
  });
});
