import { expect } from '@jest/globals';
import { conditionOf } from '@ebbtide/hosting';
import { NSID } from '@ebbtide/market';
import { homeNamespace } from '@ebbtide/sdk';
import { pod } from '../support/cluster';
import { inTurn, topic } from '../support/lanes';
import { associate, consentInBrowser, converse, queryPds } from '../support/oauth';
import { Person } from '../support/people';
import { eventually, patient } from '../support/shell';
import type { Stack } from '../support/stack';

export function oauthScenarios(stack: Stack) {
  const inPds = (sql: string, did: string) => queryPds(stack.folder.data('pds'), sql, did);
  const sessionsOf = ({ did }: Person) => inPds('select * from token where did = ?', did);
  const consent = consentInBrowser();

  topic('OAuth', () => {
    const it = inTurn(async () => {
      const person = await Person.create(stack, 'oauth');
      await person.vouch();
      return person;
    });
    const condition = async (person: Person) =>
      (await person.api.getCluster('mine')).status.conditions?.find(
        ({ type }) => type === 'NodeProvisionBlocked',
      );
    const guestsOf = async (person: Person) => {
      const uids = (await person.api.listNodes('mine')).map(({ metadata }) => metadata.uid);
      return (await stack.guests()).filter(({ role }: any) => uids.some((uid) => role.includes(uid)));
    };
    const runPod = async (person: Person, name: string) => {
      const kubectl = await person.kubectlFor('mine');
      await kubectl.apply(pod(name));
      await kubectl('wait', '--for=condition=Ready', `--timeout=${patient(150)}s`, `pod/${name}`);
      return kubectl;
    };

    it('signs in through a browser, with no more scope than renting needs', async (person) => {
      const login = converse(person, ['login', person.handle, ...person.where], { BROWSER: 'true' });
      await consent(await login.until(/http:\S+request_uri\S+/), person);
      expect(await login.done).toEqual({ code: 0, said: expect.stringContaining('`ebb account associate`') });

      const [{ scope }] = sessionsOf(person);
      expect(
        scope
          .split(' ')
          .map((each: string) => each.split(/[?:]/)[0])
          .sort(),
      ).toEqual(['atproto', 'repo', 'rpc']);
      expect(scope).toContain(NSID.rfp);
      expect(scope).not.toMatch(/endorsement|collection=\*|lxm=\*/);
      const { data } = await stack.hostingJson('secret', '-n', homeNamespace(person.did), 'atproto');
      expect(Object.values<string>(data).map(atob).join()).not.toMatch(/ref-|refresh_token|dpop/i);
    });

    it('is told that it is a stranger to the bidders, until it is associated', async (person) => {
      await person.ebb('cluster', 'create', 'mine', '--wait', '--hold', '0');
      const kubectl = await person.kubectlFor('mine');
      await kubectl.apply(pod('first'));
      await eventually(async () =>
        expect(await person.ebb('explain', 'mine')).toContain('not associated with the operator'),
      );

      await associate(person, stack.folder.data('pds'));
      await runPod(person, 'first');
      expect((await person.api.listNodes('mine')).at(-1)!.status.records![0]).toContain(
        `at://${person.did}/`,
      );
    });

    it('is warned days before the authorisation ends, as is the operator', async (person) => {
      const kubectl = await person.kubectlFor('mine');
      const [{ createdAt }] = sessionsOf(person);
      const { authorizationExpiresAt: end, authorizationWarning } = await person.api.getAccount();
      expect(Math.round((Date.parse(end!) - Date.parse(createdAt)) / 3_600_000)).toBe(14 * 24);
      expect(authorizationWarning).toBeUndefined();
      const endAt = (expiresAt: string) =>
        stack.hosting(
          'patch',
          'secret/atproto',
          '-n',
          homeNamespace(person.did),
          '-p',
          JSON.stringify({ stringData: { expiresAt } }),
        );
      const warning = async () => conditionOf(await person.api.getCluster('mine'), 'AuthorizationExpiring');

      // Nothing changes at the time from which the warning is due.
      await endAt(new Date(Date.now() + 5 * 86_400_000 + 3_000).toISOString());
      await eventually(async () => expect((await warning())?.message).toContain('`ebb login`'));
      const { message } = (await warning())!;
      expect(await person.api.getAccount()).toMatchObject({ authorizationWarning: message });
      for (const args of [['whoami'], ['cluster', 'list']])
        expect(await converse(person, args).done).toEqual({ code: 0, said: `Warning: ${message}\n` });
      await expect(kubectl('get', 'pods', '--warnings-as-errors')).rejects.toThrow(message);
      expect(
        await (await fetch(`http://${stack.network.address('node-market-ops')}/metrics`)).text(),
      ).toMatch(/^ebbtide_authorizations_expiring\S* 1$/m);
      expect(await stack.ebb('doctor').catch(String)).toContain(person.handle);
      await endAt(end!);
      await eventually(async () => expect(await warning()).toBeUndefined());
    });

    it('rents no node past its quota, and says which', async (person) => {
      const kubectl = await person.kubectlFor('mine');
      await stack.api.updateAccount(person.did, { quotas: { nodes: 1 } });
      await kubectl.apply(pod('large', { cpu: '3' }));
      await eventually(async () =>
        expect(await person.ebb('explain', 'mine')).toContain('quota for nodes is 1'),
      );
      await eventually(async () => expect(await kubectl('get', 'events')).toContain('quota for nodes is 1'));
      expect((await person.api.getAccount()).used.nodes).toBe(1);
      await kubectl('delete', 'pod/large');
    });

    it('keeps its node when the authorisation is revoked, and releases it at the next sign-in', async (person) => {
      const kubectl = await person.kubectlFor('mine');
      inPds('delete from token where did = ?', person.did);
      await eventually(async () => expect((await condition(person))?.message).toContain('sign in again'));
      expect(await kubectl('exec', 'first', '--', 'echo', 'here')).toBe('here\n');

      await kubectl('delete', 'pod/first');
      const metrics = async () =>
        (await fetch(`http://${stack.network.address('node-market-ops')}/metrics`)).text();
      await eventually(async () =>
        expect(await metrics()).toMatch(/^ebbtide_releases_awaiting_sign_in\S* 1$/m),
      );
      expect(await guestsOf(person)).toHaveLength(1);

      // Under a new handle, and from a machine with no browser.
      person.handle = `new-${person.handle.slice(-11)}`;
      await stack.callPds('com.atproto.identity.updateHandle', { handle: person.handle }, person.accessJwt);
      const login = converse(person, ['login', person.handle, '--no-browser']);
      const address = await consent(await login.until(/http:\S+request_uri\S+/), person);
      login.type('not an address');
      await login.until(/That is not the address/);
      login.type(address);
      expect(await login.done).toMatchObject({ code: 0 });
      await eventually(async () =>
        expect([await guestsOf(person), await condition(person)]).toEqual([[], undefined]),
      );
      expect(await person.api.getAccount()).toMatchObject({ account: person.did, handle: person.handle });
    });

    it('is refreshed while its cluster sleeps', async (person) => {
      await person.api.updateCluster('mine', { sleepAfter: '1s' });
      await eventually(async () =>
        expect((await person.api.getCluster('mine')).status.reason).toBe('asleep'),
      );
      const [{ currentRefreshToken }] = sessionsOf(person);
      await eventually(() => expect(sessionsOf(person)[0].currentRefreshToken).not.toBe(currentRefreshToken));
      expect((await person.api.getCluster('mine')).status.reason).toBe('asleep');
      await person.api.updateCluster('mine', { sleepAfter: '10m' });
    });

    it('is withdrawn only after its node is given back, and its usage outlives the cluster', async (person) => {
      await runPod(person, 'second');
      await person.ebb('account', 'withdraw', '--wait');
      expect([await guestsOf(person), sessionsOf(person)]).toEqual([[], []]);
      expect(await condition(person)).toMatchObject({ reason: 'Withdrawn' });

      const rented = (await person.api.listNodes('mine')).filter(({ status }) => status.nodeExpiry);
      const hours = rented.map(
        ({ status: { steps, endedAt } }) =>
          (Date.parse(endedAt!) - Date.parse(steps!.find(({ step }) => step === 'receipt')!.at)) / 3_600_000,
      );
      await person.ebb('cluster', 'delete', 'mine', '--wait');
      const { clusters, total } = await person.ebbJson('usage');
      expect([hours.length, clusters]).toMatchObject([2, [{ name: 'mine', deleted: true }]]);
      expect(total.nodeHours).toBeCloseTo(hours[0]! + hours[1]!, 5);
      expect(total.cost).toBeCloseTo(total.nodeHours * rented[0]!.spec.shape.pricePerHour, 6);
      expect(total.awakeHours).toBeGreaterThan(total.nodeHours);
    });

    it('takes no answer that was denied, or that belongs to another sign-in', async (person) => {
      const [first, second] = [
        await stack.api.beginLogin({ account: person.did }),
        await stack.api.beginLogin({ account: person.did }),
      ];
      const query = new URL(await consent(first.url, person, 'Deny access')).search;
      await expect(stack.api.finishLogin({ ticket: second.ticket, query })).rejects.toThrow(
        'Unknown authorization session',
      );
      await expect(stack.api.finishLogin({ ticket: first.ticket, query })).rejects.toThrow(
        /not completed.*(denied|rejected)/i,
      );
    });

    it("takes back the operator's endorsement with the account", async (person) => {
      const url = `http://${stack.network.address('pds')}/xrpc/com.atproto.repo.getRecord?repo=${stack.account}&collection=${NSID.endorsement}&rkey=${person.did}`;
      expect((await fetch(url)).status).toBe(200);
      await person.ebb('account', 'delete', '--wait');
      expect((await fetch(url)).status).toBe(400);
    });
  });
}
