import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { expect, it } from '@jest/globals';
import { decrypt, generateKey, recipientOf } from '@ebbtide/backup';
import { pod, TestCluster } from '../support/cluster';
import { eventually } from '../support/shell';
import { backupFiles, releasedSdkOf, type Site } from './site';

/** The release's `ebb` and SDK, against the installation and the clusters that `upgradeUnderLoad` has left. */
export function releasedClients(site: Site) {
  const { installation } = site;
  const ebb = (command: string) => installation.ebb(...command.split(' '));

  // Tables, since they read the answers' fields, which JSON would only pass on.
  it.each([
    ['cluster list -o wide', /^awake .*Ready/m],
    ['cluster get asleep', /^asleep /m],
    ['cluster backups awake', /-scheduled /],
    ['nodes awake -o wide', /^awake-node2 .*Running/m],
    ['explain awake', /awake-node1/],
    ['bidders', /did:plc:/],
    ['kubeconfig list awake', /^kept .*view/m],
    ['secret list awake', /^db /m],
    ['secret history awake db', /^2 |\s2\s/m],
    ['token list', /^\w+ +script /m],
    ['whoami', /did:plc:/],
    ['usage', /awake/],
    ['account list', /did:plc:/],
    ['console --no-browser', /^https?:\/\/\S+\n$/],
  ])('answers the released `ebb %s`', async (command, expected) => {
    const printed = await ebb(command);
    expect(printed).toMatch(expected);
    expect(printed).not.toMatch(/undefined|NaN|\[object /);
  });

  it('takes a cluster through its life with the released `ebb`', async () => {
    await ebb('cluster create fresh --wait --max-nodes 2 --hold 1m');
    await ebb('cluster set fresh --max-nodes 3 --hold none');
    expect((await installation.ebbJson('cluster', 'get', 'fresh')).spec.scaling).toEqual({ maxNodes: 3 });
    for (const password of ['first', 'second']) await ebb(`secret set fresh db password=${password}`);
    await ebb('secret rollback fresh db');
    expect(await ebb('secret get fresh db password')).toBe('first');
    await ebb('secret delete fresh db --purge');
    expect(await installation.ebbJson('secret', 'list', 'fresh')).toEqual([]);
    await ebb('cluster down fresh --wait');
    await ebb('cluster up fresh --wait');
    await ebb('cluster delete fresh --wait');
    await expect(ebb('cluster get fresh')).rejects.toThrow('fresh');
  });

  it('backs up and restores a durable volume with the released `ebb`, which knows of none', async () => {
    const awake = await TestCluster.open(installation, 'awake');
    const claim = {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '64Mi' } } },
    };
    const user = (script: string) =>
      pod('user', {
        script,
        spec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
        container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
      });
    await awake.apply(claim, user('echo kept >/data/file && sync && echo written'));
    await awake.untilReady('user');
    await eventually(async () => expect(await awake.kubectl('logs', 'user')).toBe('written\n'));
    const files = backupFiles(installation);
    await files.save('awake', 'volume');
    await files.restore('copy', 'volume');
    const copy = await TestCluster.open(installation, 'copy');
    await copy.apply(user('cat /data/file'));
    await copy.untilReady('user');
    await eventually(async () => expect(await copy.kubectl('logs', 'user')).toBe('kept\n'));
    await installation.ebb('cluster', 'delete', 'copy');
  });

  it("answers the released SDK's reads", async () => {
    const { api } = await releasedSdkOf(site);
    const awake = expect.objectContaining({ metadata: expect.objectContaining({ name: 'awake' }) });
    expect(await api.listClusters()).toContainEqual(awake);
    expect(await api.getAccount()).toMatchObject({ account: installation.account });
    expect(await api.listNodes('awake')).toMatchObject([
      { status: { phase: 'Running' } },
      { status: { phase: 'Running' } },
    ]);
    expect((await api.explain('awake')).nodes).toHaveLength(2);
    expect((await api.getTide('awake')).nodes).toHaveLength(2);
    expect(await api.listBidders()).not.toEqual([]);
    expect(await api.secretHistory('awake', 'db')).toMatchObject([{ version: 1 }, { version: 2 }]);
    expect((await api.plan({ manifests: JSON.stringify(pod('planned')) })).nodes).toMatchObject([
      { pods: ['default/planned'] },
    ]);
    const changes = [];
    for await (const change of api.watchAccount())
      if (changes.push(change) && change.type === 'synced') break;
    expect(changes).toContainEqual({ type: 'cluster', cluster: awake });
  });

  it('takes a cluster through its life with the released SDK, whose errors keep their codes', async () => {
    const { sdk, api } = await releasedSdkOf(site);
    const untilReady = (name: string) =>
      api.until(name, (change) => change.type === 'cluster' && change.cluster.status.phase === 'Ready');
    const remove = async (name: string) => {
      const changes = api.watchCluster(name);
      await changes.next();
      await api.deleteCluster(name);
      expect((await Array.fromAsync(changes)).at(-1)).toEqual({ type: 'deleted' });
    };
    await api.createCluster({ name: 'fresh', maxNodes: 1 });
    await untilReady('fresh');
    await expect(api.createCluster({ name: 'fresh' })).rejects.toMatchObject({ code: 'conflict' });
    await expect(api.updateCluster('fresh', { maxNodes: 0 })).rejects.toMatchObject({ code: 'invalid' });
    expect((await api.updateCluster('fresh', { maxNodes: 2 })).spec.scaling).toEqual({ maxNodes: 2 });
    expect(await api.kubeconfig('fresh', { name: 'ci', role: 'edit', ttl: '1h' })).toContain('/fresh');
    expect(await api.revokeGrant('fresh', 'ci')).toMatchObject({ name: 'ci', role: 'edit' });
    const entries = sdk.secretEntries([['password', 'from the SDK']]);
    await api.setSecret('fresh', { path: 'db', entries });

    const key = await generateKey();
    const file = await buffer(api.backUp('fresh', { recipient: await recipientOf(key) }));
    await remove('fresh');
    await expect(api.getCluster('fresh')).rejects.toMatchObject({ code: 'not-found' });
    await api.restore('fresh', decrypt(Readable.from([file]), key));
    expect(await api.getSecret('fresh', { path: 'db' })).toMatchObject({ entries });
    await remove('fresh');
  });
}
