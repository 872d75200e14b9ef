import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { homeNamespace } from '@ebbtide/sdk';
import { openConsole } from '../support/console';
import { associate } from '../support/oauth';
import { Person, takeVouchesBack } from '../support/people';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const { page, signIn, visit, inspect, see, gone, press, fill } = await openConsole(stack);
const dialog = page.getByRole('dialog');
const admission = page.getByRole('region', { name: 'Admit or remove an account' });
const people: Person[] = [];

const rowOf = ({ did }: Person) => page.getByRole('row').filter({ hasText: did });
const stands = (person: Person, name: string) => rowOf(person).getByText(name, { exact: true }).waitFor();
const stored = ({ did }: Person) =>
  stack
    .hostingJson('accounts', '-A')
    .then(({ items }) => items.find(({ metadata }: any) => metadata.name === homeNamespace(did)));

async function stranger(name: string) {
  people.push(await Person.create(stack, name));
  return people.at(-1)!;
}

async function tenant(name: string) {
  const person = await stranger(name);
  await stack.api.updateAccount(person.handle, { admitted: true });
  await person.login();
  return person;
}

async function confirm(verb: string, { handle }: Person) {
  await press(`${verb} ${handle}`);
  await press(verb, dialog);
  await dialog.waitFor({ state: 'detached' });
}

/** Opens the page with no dialog and no filter. */
async function open() {
  await visit('operator');
  await page.reload();
}

beforeAll(() => signIn());

afterAll(async () => {
  await takeVouchesBack(stack);
  for (const person of people) {
    const quotas = Object.fromEntries(
      Object.keys((await stored(person))?.spec.quotas ?? {}).map((name) => [name, null]),
    );
    await stack.api.updateAccount(person.did, { admitted: null, suspended: false, quotas });
    const { name, namespace } = (await stored(person)).metadata;
    await stack.hosting('delete', 'account', name, '-n', namespace, '--wait=false');
  }
  await eventually(async () => {
    const left = (await stack.api.listAccounts()).map(({ account }) => account);
    expect(people.filter(({ did }) => left.includes(did))).toEqual([]);
  });
});

describe('the operator', () => {
  it('admits an account by its handle, and sees what it still lacks', async () => {
    const person = await stranger('newcomer');
    await expect(person.login()).rejects.toThrow('ebb account admit');
    await open();
    await fill('Handle', `@${person.handle}`);
    await press('Admit', admission);
    await see(`${person.handle} is admitted, and can sign in.`);
    await stands(person, person.handle);
    await stands(person, 'must sign in');
    expect((await stored(person)).spec).toMatchObject({ did: person.did, admitted: true });

    await person.login();
    await stands(person, 'not associated');
    await inspect('operator-accounts');
    await page.getByLabel('In the state').selectOption('not associated');
    await rowOf(person).waitFor();
    expect(
      await page
        .getByRole('cell', { name: stack.account })
        .and(page.locator('[data-column=Account]'))
        .count(),
    ).toBe(0);

    // The operator's half alone is no association.
    await person.api.associate();
    await eventually(async () => expect((await stored(person)).status.associated).toBe(true));
    expect(await stack.ebb('account', 'list')).toMatch(new RegExp(`${person.handle}.*admitted +needs-alias`));
    await associate(person, stack.folder.data('pds'));
    await rowOf(person).waitFor({ state: 'detached' });
    await page.getByLabel('In the state').selectOption('any');
    await stands(person, 'active');
  });

  it('removes an account, which loses its access and its endorsement but no data', async () => {
    const person = await tenant('leaver');
    await person.vouch();
    await person.api.associate();
    await person.ebb('cluster', 'create', 'kept', '--wait');
    const kubectl = await person.kubectlFor('kept');
    await kubectl('create', 'configmap', 'precious');
    await person.api.share('kept', { account: stack.account, role: 'view' });
    const kubeconfig = await person.api.kubeconfig('kept', { name: 'saved' });
    const saved = { token: /token"?: "?([\w.-]+)/.exec(kubeconfig)![1] };
    const withSaved = async () => (await stack.http('GET', `/clusters/${person.did}/kept/api`, saved)).status;
    expect(await withSaved()).toBe(200);
    const watch = kubectl.start('get', 'configmaps', '--watch');
    await eventually(() => expect(watch.output.stdout).toContain('precious'));
    await eventually(async () => expect((await stored(person)).status.associated).toBe(true));

    await open();
    await confirm('Remove', person);
    await stands(person, 'not admitted');
    await watch.done;
    await expect(person.api.listClusters()).rejects.toThrow('The operator has removed');
    await expect(person.login()).rejects.toThrow('The operator has removed');
    await expect(kubectl('get', 'configmaps')).rejects.toThrow();
    expect(await withSaved()).toBe(401);
    expect(await person.ebb('whoami')).toContain('not admitted');
    await eventually(async () => expect((await stored(person)).status.associated).toBeUndefined());
    const { token } = await stack.api.credential(`kept@${person.did}`);
    const path = `/clusters/${person.did}/kept/api/v1/namespaces/default/configmaps/precious`;
    expect(await stack.http('GET', path, { token })).toMatchObject({ status: 200 });

    await confirm('Admit', person);
    expect(await eventually(() => kubectl('get', 'configmaps'))).toContain('precious');
    expect(await withSaved()).toBe(200);
    await eventually(async () => expect((await stored(person)).status.associated).toBe(true));
  });

  it('removes by its handle an account that has never signed in, and does the same with ebb', async () => {
    const person = await stranger('vouched');
    await person.vouch();
    await open();
    await fill('Handle', person.handle);
    await page.getByLabel('Decision').selectOption('Remove');
    await press('Remove', admission);
    await see('Nothing is deleted', dialog);
    await press('Remove', dialog);
    await stands(person, 'You removed it.');
    await expect(person.login()).rejects.toThrow('The operator has removed');

    const run = (...args: string[]) => stack.ebbJson('account', ...args, person.handle);
    expect(await run('admit')).toMatchObject({ admitted: true, admission: 'admitted' });
    await person.login();
    expect(await run('remove', '--yes')).toMatchObject({ admitted: false, admission: 'removed' });
    expect(await run('reset-admission')).toMatchObject({ admitted: true, admission: 'vouched' });
    await takeVouchesBack(stack);
    expect(await run('reset-admission')).toMatchObject({ admitted: false, admission: 'none' });
    await stands(person, 'No setting or vouch admits it.');
  });

  it('is refused a handle that nobody has, and its own removal', async () => {
    await open();
    await fill('Handle', 'nobody-has-this.test');
    await press('Admit', admission);
    await see('nobody-has-this.test could not be looked up');
    await fill('Handle', 'no handle');
    await press('Admit', admission);
    await see('“Handle” must be a handle');
    expect(await page.getByLabel('Handle').getAttribute('aria-invalid')).toBe('true');
    await expect(stack.api.updateAccount(stack.account, { admitted: false })).rejects.toThrow(
      "can't remove itself",
    );
  });

  it('edits every quota, and keeps a concurrent change of another', async () => {
    const person = await tenant('limited');
    const typed = {
      Clusters: '0',
      'Awake clusters': '2',
      Nodes: 'many',
      'Price an hour': '0.5',
      'Storage in etcd': '2Gi',
      Volumes: '3Gi',
      'Requests a second': '70',
    };
    await open();
    await press(`Quotas of ${person.handle}`);
    expect(await dialog.getByLabel('Nodes').getAttribute('placeholder')).toBe('20');
    for (const [label, text] of Object.entries(typed)) await fill(label, text, dialog);
    await press('Save', dialog);
    await see('“Nodes” must be', dialog);
    expect(await dialog.locator('.field:has([aria-invalid]) label').allInnerTexts()).toEqual(['Nodes']);
    await inspect('operator-quotas');
    await fill('Nodes', '3', dialog);
    await press('Save', dialog);
    await see('Volumes 0 of 3 GiB', rowOf(person));
    const quotas = {
      clusters: 0,
      awakeClusters: 2,
      nodes: 3,
      pricePerHour: 0.5,
      storage: '2Gi',
      volumes: '3Gi',
      requestsPerSecond: 70,
    };
    expect((await person.api.getAccount()).quotas).toEqual(quotas);
    await expect(person.api.createCluster({ name: 'one' })).rejects.toThrow('quota for clusters is 0');

    await press(`Quotas of ${person.handle}`);
    await fill('Clusters', '', dialog);
    await stack.api.updateAccount(person.did, { quotas: { nodes: 4 } });
    await press('Save', dialog);
    await see('Clusters 0 of 10', rowOf(person));
    expect((await person.api.getAccount()).quotas).toEqual({ ...quotas, clusters: 10, nodes: 4 });
  });

  it('is told that a suspension loses shares, and the dialog closes if the account is suspended elsewhere', async () => {
    const person = await tenant('suspect');
    await open();
    await fill('Find', person.handle);
    await press(`Suspend ${person.handle}`);
    await see('It loses the shares that others gave it', dialog);
    await stack.api.updateAccount(person.did, { suspended: true });
    await stands(person, 'suspended');
    expect(await dialog.count()).toBe(0);
    await confirm('Resume', person);
    await gone(/^suspended$/, rowOf(person));
    expect(await dialog.count()).toBe(0);
    expect(await person.api.getAccount()).toMatchObject({ state: 'active' });
  });
});
