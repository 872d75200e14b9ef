import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { isLive, secretEntries } from '@ebbtide/sdk';
import { MARKUP, openConsole } from '../support/console';
import { Person, takeVouchesBack } from '../support/people';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const NAME = 'forms';
const stack = await Stack.open();
const { page, newPage, signIn, visit, inspect, see, gone, press, go, fill, clipboard, declining } =
  await openConsole(stack);
const dialog = page.getByRole('dialog').last();

/** Opens a tab of the cluster with empty forms. */
async function open(tab: string) {
  await visit(`clusters/${NAME}/${tab}`);
  await page.reload();
}

/** Presses a button, and then the button of the dialog that asks for confirmation. */
async function confirm(verb: string, subject: string) {
  await press(`${verb} ${subject}`);
  const question = page.getByRole('dialog', { name: `${verb} ${subject}?` });
  await press(verb, question);
  await question.waitFor({ state: 'detached' });
}

const marked = (on = page) => on.locator('.field:has([aria-invalid]) label').allInnerTexts();

/** Waits for an error, and checks that exactly the fields with these labels are marked. */
async function refused(text: string | RegExp, ...labels: string[]) {
  const alert = page.getByRole('alert').filter({ hasText: text });
  expect(await alert.innerText()).not.toMatch(/did:plc:|ebb\.v1|entries\.|\b[a-z]+[A-Z]/);
  expect(await marked()).toEqual(labels);
}

async function stored(path: string) {
  const { entries } = await stack.api.getSecret(NAME, { path });
  return Object.fromEntries(
    entries.map(({ key, base64 }) => [key, Buffer.from(base64, 'base64').toString()]),
  );
}

const put = (path: string, values: Record<string, string | Uint8Array>) =>
  stack.api.setSecret(NAME, { path, entries: secretEntries(Object.entries(values)) });

async function store(path: string, key: string, value: string) {
  await fill('Path', path);
  await fill('Key', key);
  await fill('Value', value);
  await press('Store');
}

beforeAll(async () => {
  await stack.api.createCluster({ name: NAME });
  await signIn();
});
afterAll(async () => {
  await takeVouchesBack(stack);
  await stack.tryEbb(['cluster', 'delete', NAME, '--wait']);
});

it('marks the field that a sign-in or a new cluster is refused for', async () => {
  await visit('');
  await fill('New cluster', NAME);
  await press('Create');
  await refused(`You already have a cluster named ${NAME}`, 'New cluster');

  const stranger = await newPage();
  await visit('', stranger);
  await press('Use an app password instead', stranger);
  await fill('App password', 'aaaa-bbbb-cccc-dddd', stranger);
  const { handle } = await Person.create(stack, 'stranger');
  for (const [account, text, label] of [
    [handle, `The account ${handle} must be one that the operator`, 'Handle'],
    [stack.account, 'That app password is wrong.', 'App password'],
  ] as const) {
    await fill('Handle', account, stranger);
    await press('Sign in', stranger);
    await see(text, stranger);
    expect(await marked(stranger)).toEqual([label]);
  }
  await stranger.close();
});

describe('Secrets', () => {
  it('copies values, deletes one key, shows an older version and rolls back to it', async () => {
    const password = `\uFEFF ${MARKUP} é\n`;
    await put('db', { password: 'first', user: 'shop' });
    await put('db', { password, seed: Uint8Array.of(255, 0, 1) });
    await open('secrets');
    await press('Show db');
    await press('Copy password');
    await eventually(async () => expect(await clipboard()).toBe(password));
    await press('Copy seed');
    await eventually(async () => expect(await clipboard()).toBe('/wAB'));

    await press('Delete user');
    await page.keyboard.press('Escape');
    await eventually(async () => expect(await page.getByRole('dialog').count()).toBe(1));
    await confirm('Delete', 'user');
    await see('Version 3 is the current one');
    expect(Object.keys(await stored('db'))).toEqual(['password', 'seed']);
    await inspect('secret-history');

    await press('Show version 1');
    await see('first', dialog);
    expect(await dialog.getByRole('button', { name: /^Delete/ }).count()).toBe(0);
    await confirm('Roll back', 'to version 1');
    await see('Version 4 is the current one');
    expect(await stored('db')).toEqual({ password: 'first', user: 'shop' });
  });

  it('drops the notice of a stored secret when it is deleted, and restores or erases it', async () => {
    await open('secrets');
    await store('mail', 'token', 'abc');
    await see('mail is at version 1');
    await confirm('Delete', 'mail');
    await gone('mail is at version 1');
    await see('Deleted secrets');
    await inspect('secrets-deleted');
    await press('Restore mail');
    await gone('Deleted secrets');
    expect(await stored('mail')).toEqual({ token: 'abc' });

    await confirm('Delete', 'mail');
    await press('Erase mail');
    await fill('Type its name', 'mail');
    await press('Erase', dialog);
    await gone('Deleted secrets');
    await expect(stack.api.secretHistory(NAME, 'mail')).rejects.toMatchObject({ code: 'not-found' });
  });

  it('does not erase a secret that was stored again after the list was read', async () => {
    await put('again', { token: 'old' });
    await stack.api.deleteSecret(NAME, { path: 'again' });
    await open('secrets');
    await press('Erase again');
    await fill('Type its name', 'again');
    // The page reads the list again only while it is visible.
    await page.evaluate(`Object.defineProperty(document, 'hidden', { value: true })`);
    await put('again', { token: 'new' });
    await press('Erase', dialog);
    await see('again has changed since this list was read');
    expect(await stored('again')).toEqual({ token: 'new' });
  });

  it('names no NATS subject when the secrets service does not answer', async () => {
    await stack.whileStopped(['secrets'], async () => {
      await open('secrets');
      await refused(/secrets/);
    });
  });

  it('asks before an empty value replaces another, and only then', async () => {
    await put('api', { token: 'abc' });
    await open('secrets');
    await store('api', 'token', '');
    await press('Cancel', dialog);
    await refused('nothing was stored', 'Value');
    expect(await stored('api')).toEqual({ token: 'abc' });
    await press('Store');
    await press('Store it empty');
    await see('api is at version 2');
    await store('api', 'new', '');
    await see('api is at version 3');
    expect(await stored('api')).toEqual({ token: '', new: '' });
  });

  it('marks a bad path, key or value', async () => {
    await open('secrets');
    await store('../up', 'a b', 'x');
    await refused(/^“Path” must be up to 8 names.* “Key” must be 1 to 253/, 'Path', 'Key');
    await store('large', 'key', 'x'.repeat(2 ** 18 + 1));
    await refused('“Value” must have at most 256 KiB.', 'Value');
  });
});

describe('Access', () => {
  it("shows one grant as expired, and another's end in a later year", async () => {
    await open('access');
    for (const [name, ttl] of [
      ['year', '8760h'],
      ['brief', '15s'],
    ] as const) {
      await fill('Grant', name);
      await fill('Lasts', ttl);
      await Promise.all([page.waitForEvent('download'), press('Download')]);
    }
    const row = (name: string) => page.getByRole('row', { name: new RegExp(`^${name}`) });
    await see(/^In \d+ s/, row('brief'));
    await see('Expired', row('brief'));
    const { expiresAt } = (await stack.api.listGrants(NAME)).find(({ name }) => name === 'year')!;
    expect(await row('year').innerText()).toMatch(
      new RegExp(`In 365 d\\s.*${new Date(expiresAt!).getFullYear()}`),
    );
    await inspect('grants');
    await confirm('Remove', 'brief');
    await row('brief').waitFor({ state: 'detached' });
  });

  it('marks a bad grant, and one that exists', async () => {
    await open('access');
    await fill('Grant', 'Not This');
    await fill('Lasts', 'soon');
    await press('Download');
    await refused(/^“Grant” must be .* “Lasts” must be a duration/, 'Grant', 'Lasts');
    await inspect('access-refused');
    await fill('Grant', 'owner');
    await fill('Lasts', '1h');
    await press('Download');
    await refused('The grant owner exists', 'Grant');
  });

  it('names a person by the handle that was typed, and drops the notice of a share when it is revoked', async () => {
    const guest = await Person.create(stack, 'guest');
    const share = async (handle: string) => (await fill('Handle', handle), press('Share'));
    await open('access');
    await share('no handle');
    await refused('“Handle” must be a handle', 'Handle');
    await share('nobody.test');
    await refused('No account has the handle nobody.test', 'Handle');
    await share(guest.handle);
    await refused(guest.handle, 'Handle');

    await guest.vouch();
    await expect(stack.api.unshare(NAME, guest.handle)).rejects.toThrow(
      `is not shared with ${guest.handle}.`,
    );
    await share(guest.handle);
    await see(`${guest.handle} has the role view`);
    await confirm('Revoke', guest.handle.replace('.', '-'));
    await gone('has the role view');
  });
});

describe('Limits', () => {
  it('shows the values in force, marks bad ones, and drops its notice at the next edit', async () => {
    await open('limits');
    await see("In force: 10, the operator's default.");
    await see("In force: 24h, the operator's default.");
    await fill('Most price an hour', 'cheap');
    await fill('Spare CPU', 'lots');
    await press('Save');
    await refused(
      /^“Most price an hour” must be a number.* “Spare CPU” must be/,
      'Most price an hour',
      'Spare CPU',
    );
    await fill('Spare CPU', '');
    await refused(/^“Most price an hour” must be a number from 0 to \d+\.$/, 'Most price an hour');
    await fill('Most price an hour', '');
    await fill('Most nodes', '3');
    await press('Save');
    await see('Saved.');
    await see('In force: 3.');
    await fill('Most nodes', '4');
    await gone('Saved.');
  });

  it('asks before another tab drops an edit, and not when nothing would be lost', async () => {
    await open('limits');
    await fill('Hold', '7m');
    const asked = await declining(async (questions) => {
      await go('Access');
      await eventually(async () => expect(questions).toEqual(['Leave this page, and lose what you typed?']));
      expect(await page.getByLabel('Hold', { exact: true }).inputValue()).toBe('7m');
      await press('Save');
      await see('Saved.');
      await go('Access');
      await see('Who has access');
    });
    expect(asked).toHaveLength(1);
    await fill('Handle', 'half');
    await go('Limits');
    await see('In force: 7m.');
  });

  it('says that a limit below the present cost releases no node, and it releases none', async () => {
    const nodes = async () =>
      (await stack.api.listNodes(NAME)).filter(isLive).map(({ status }) => status.phase);
    await open('limits');
    await fill('Spare CPU', '100m');
    await press('Save');
    await see(/^Now 1 node/);
    await eventually(async () => expect(await nodes()).toEqual(['Running']));
    await fill('Most price an hour', '1');
    await see(/and the limit is 1\. This releases no node/);
    await press('Save');
    await see('In force: 1.');
    await eventually(async () => expect((await stack.api.explain(NAME)).limits.maxPricePerHour).toBe(1));
    await inspect('limits-exceeded');
    expect(await nodes()).toEqual(['Running']);
  });
});
