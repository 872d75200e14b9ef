import { expect } from '@jest/globals';
import { clusterPath, homeNamespace, LABELS } from '@ebbtide/sdk';
import type { Installation } from '../support/installation';
import { inTurn, topic } from '../support/lanes';
import { Person } from '../support/people';
import { eventually } from '../support/shell';
import { walkRoutes } from './route-table';

export function sharingScenarios(stack: Installation) {
  topic('strangers', () => {
    const it = inTurn(async () => {
      const [owner, viewer, other] = await Promise.all([
        Person.signedIn(stack, 'owner'),
        Person.signedIn(stack, 'viewer'),
        Person.signedIn(stack, 'other'),
      ]);
      await owner.ebb('cluster', 'create', 'team', '--wait');
      return { owner, viewer, other, cluster: 'team', address: `team@${owner.handle}` };
    });
    const statusOf = async (person: Person, name = 'team') => (await person.api.getCluster(name)).status;
    const watching = async (kubectl: Awaited<ReturnType<Person['kubectlFor']>>) => {
      const watch = kubectl.start('get', 'configmaps', '--watch');
      await eventually(() => expect(watch.output.stdout).toContain('kube-root-ca.crt'));
      return watch;
    };

    it('are kept out until the operator vouches, and sign in to installations side by side', async () => {
      const person = await Person.create(stack, 'late');
      await expect(person.login()).rejects.toThrow(/must be one that the operator lists.*vouches for/);
      await person.vouch();
      await expect(stack.api.signIn({ account: person.did, appPassword: person.password })).rejects.toThrow(
        "the account's main password",
      );
      await person.login();
      await person.login('--installation', 'second');
      expect(await person.ebbJson('whoami')).toMatchObject({
        ...{ account: person.did, handle: person.handle, installation: 'second', authorization: 'Valid' },
        quotas: { clusters: 10, requestsPerSecond: 100 },
      });
      await person.ebb('logout');
      expect(await person.ebbJson('installation', 'list')).toMatchObject([{ current: true }]);
      expect(await person.api.listTokens()).toMatchObject([{ current: true }]);
    });

    it('share a cluster, each under their own name and with no secret in the kubeconfig', async (cast) => {
      const { owner, viewer, address } = cast;
      await expect(viewer.ebb('kubeconfig', address)).rejects.toThrow('You have no cluster');
      await owner.ebb('cluster', 'share', 'team', viewer.handle, '--role', 'view');
      const kubectl = await eventually(() => viewer.kubectlFor(address));
      expect(kubectl.text).toMatch(/exec:[^]*credential/);
      expect(kubectl.text).not.toContain('token:');
      const watch = await watching(kubectl);
      await expect(kubectl('create', 'configmap', 'by-viewer')).rejects.toThrow('forbidden');

      await owner.api.share('team', { account: viewer.did, role: 'edit' });
      await watch.done;
      await eventually(() => kubectl('create', 'configmap', 'by-editor'));
      const name = viewer.handle.replace('.', '-');
      await eventually(async () => {
        const events: any[] = await owner.api.auditLog('team', 1_000);
        expect(events.find(({ objectRef }) => objectRef?.name === 'by-editor')?.user.username).toContain(
          name,
        );
      });
      await expect(owner.api.kubeconfig('team', { name })).rejects.toThrow(
        'only that account can get its tokens',
      );
      expect((await viewer.api.listShared()).map(({ spec }) => spec.grants)).toMatchObject([
        [{ role: 'edit' }],
      ]);

      const last = await watching(kubectl);
      await owner.ebb('cluster', 'unshare', 'team', viewer.handle);
      await last.done;
      await expect(kubectl('get', 'configmaps')).rejects.toThrow();
    });

    it('lose their short-lived tokens and streams with the token that got them', async ({ owner }) => {
      const token = (await owner.ebb('token', 'create', 'ci')).trim();
      const { body } = await stack.http('POST', '/v1/clusters/team/credential', { token });
      expect(Date.parse(body.expiresAt) - Date.now()).toBeLessThanOrEqual(600_000);
      const path = `${clusterPath(owner.did, 'team')}/api/v1/configmaps`;
      expect((await stack.http('GET', path, { token: body.token })).status).toBe(200);
      const kubeconfig = (await stack.http('POST', '/v1/clusters/team/kubeconfig', { token })).body
        .kubeconfig;
      const streams = Promise.allSettled([
        stack.http('GET', `${path}?watch=1`, { token: /token: (\S+)/.exec(kubeconfig)![1] }),
        stack.http('GET', `${path}?watch=1`, { token: body.token }),
        stack.http('GET', '/v1/clusters/team/events', { token }),
      ]);
      await owner.ebb('token', 'revoke', 'ci');
      await streams;
      await eventually(async () =>
        expect((await stack.http('GET', path, { token: body.token })).status).toBe(401),
      );
    });

    it('stay within each quota, also when they ask all at once', async ({ owner }) => {
      await stack.ebb('account', 'quota', owner.handle, '--clusters', '3', '--awake-clusters', '1');
      await eventually(async () => expect((await owner.api.getAccount()).quotas.clusters).toBe(3));
      const answers = await Promise.allSettled(
        Array.from({ length: 12 }, (_, n) => owner.api.createCluster({ name: `more-${n}` })),
      );
      const made = answers.flatMap((answer) =>
        answer.status === 'fulfilled' ? answer.value.metadata.name : [],
      );
      const refusals = answers.flatMap((answer) =>
        answer.status === 'rejected' ? answer.reason.message : [],
      );
      expect([made.length, new Set(refusals)]).toEqual([
        2,
        new Set([expect.stringContaining('quota for clusters is 3')]),
      ]);

      for (const name of made)
        await eventually(async () => expect((await statusOf(owner, name)).reason).toBe('quota'));
      await expect((await owner.kubectlFor(made[0]!))('get', 'pods')).rejects.toThrow(
        'quota for awake clusters is 1',
      );
      for (const name of made) await owner.ebb('cluster', 'delete', name, '--wait');

      const kubectl = await owner.kubectlFor('team');
      await stack.api.updateAccount(owner.did, { quotas: { storage: '1Mi' } });
      for (const name of ['a', 'b'])
        await kubectl.apply({
          apiVersion: 'v1',
          kind: 'ConfigMap',
          metadata: { name },
          data: { x: 'x'.repeat(250_000) },
        });
      await eventually(() =>
        expect(kubectl('create', 'configmap', 'c', '--dry-run=server')).rejects.toThrow(
          'quota for storage is 1Mi',
        ),
      );

      await stack.api.updateAccount(owner.did, { quotas: { storage: null, requestsPerSecond: 1 } });
      const { api } = owner;
      await eventually(() =>
        expect(Promise.all(Array.from({ length: 30 }, () => api.listTokens()))).rejects.toMatchObject({
          code: 'too-many',
          message: expect.stringContaining('quota for requests per second is 1'),
        }),
      );
      await stack.api.updateAccount(owner.did, { quotas: { requestsPerSecond: 1_000 } });
    });

    it('get from each route only what is theirs, and wake nothing', async (cast) => {
      const { owner, viewer, other } = cast;
      for (const { did } of [viewer, other])
        await stack.api.updateAccount(did, { quotas: { requestsPerSecond: 1_000 } });
      await eventually(() => owner.api.share('team', { account: viewer.did, role: 'view' }));
      await owner.api.updateCluster('team', { sleepAfter: '1s' });
      await eventually(async () => expect((await statusOf(owner)).reason).toBe('asleep'));
      const { asleepSince, usedUntil } = await statusOf(owner);
      await walkRoutes(stack, cast);
      expect(await statusOf(owner)).toMatchObject({ reason: 'asleep', asleepSince, usedUntil });
    });

    it('lose every way in when suspended, to shared and sleeping clusters too', async ({
      owner,
      viewer,
      address,
    }) => {
      const path = `${clusterPath(owner.did, 'team')}/api`;
      const { token: viewers } = await viewer.api.credential(address);
      const named = /token: (\S+)/.exec(await owner.api.kubeconfig('team', { name: 'robot' }))![1];
      const before = await statusOf(owner);
      await stack.ebb('account', 'suspend', viewer.handle);
      await eventually(async () =>
        expect((await owner.api.listGrants('team')).filter(({ account }) => account)).toEqual([]),
      );
      expect((await stack.http('GET', path, { token: viewers })).status).toBe(401);
      await expect(viewer.api.listClusters()).rejects.toThrow('has suspended');

      await stack.api.updateAccount(owner.did, { suspended: true });
      const stored = async () =>
        (await stack.hostingJson('clusters', '-n', homeNamespace(owner.did))).items[0];
      await eventually(async () => expect((await stored()).status.reason).toBe('off'));
      expect((await stack.http('GET', path, { token: named })).status).toBe(401);
      expect((await stored()).status.usedUntil).toBe(before.usedUntil);
      await expect(owner.api.deleteAccount()).rejects.toThrow('has suspended');

      await stack.ebb('account', 'resume', owner.did);
      await eventually(async () =>
        expect((await stack.http('GET', path, { token: named })).status).toBe(200),
      );
    });

    it('leave nothing behind when they delete their account', async ({ owner }) => {
      const { id } = (await owner.api.getCluster('team')).spec;
      // Those that the quota held back may be listed too, for the moment in which they were Initializing.
      expect((await owner.ebbJson('usage')).clusters.filter(({ deleted }: any) => !deleted)).toMatchObject([
        { name: 'team', nodeHours: 0, awakeHours: expect.any(Number) },
      ]);
      await owner.ebb('account', 'delete', '--wait');
      const home = homeNamespace(owner.did);
      expect(await stack.hosting('get', 'namespaces,secrets,clusters', '-A')).not.toMatch(
        new RegExp(`${home}|${id}`),
      );
      expect((await stack.hostingJson('usagerecords', '-A', '-l', `${LABELS.home}=${home}`)).items).toEqual(
        [],
      );
      expect(await stack.placesOf(id)).toEqual([]);
      // Only what the operator ruled is left.
      await eventually(async () =>
        expect((await stack.hostingJson('account', '-n', 'ebbtide-system', home)).spec).toEqual({
          did: owner.did,
          suspended: false,
          quotas: { clusters: 3, awakeClusters: 1, requestsPerSecond: 1_000 },
        }),
      );
      await owner.login();
      expect(await owner.api.listClusters()).toEqual([]);
    });
  });
}
