import { afterAll, expect, it } from '@jest/globals';
import { Person, takeVouchesBack } from '../support/people';
import { eventually, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const owner = await Person.signedIn(stack, 'applier');
const { api } = owner;

const ebb = (args: string, input?: string, env = {}) =>
  start('ebb', args.split(' '), { env: { ...owner.env, ...env }, input }).done;
/** The clusters are off, so that no control plane has to start. */
const manifest = (name: string, spec = '', labels = '') =>
  `---\napiVersion: ebbtide.dev/v1alpha1\nkind: Cluster\nmetadata: {name: ${name}, labels: {${labels}}}\nspec: {running: false, ${spec}}\n`;
const untilGone = (name: string) =>
  eventually(() => expect(api.getCluster(name)).rejects.toMatchObject({ code: 'not-found' }));

afterAll(async () => {
  for (const { metadata, spec } of await api.listClusters())
    if (spec.protected) await api.updateCluster(metadata.name, { protected: false });
  await api.deleteAccount();
  await takeVouchesBack(stack);
});

it.concurrent('applies a file once, takes what get prints, and shows a difference', async () => {
  const file = manifest('file', 'ttl: 1h, scaling: {maxNodes: 2}', 'team: a');
  expect(await ebb('apply -f - --wait', file)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^cluster\/file created\n/),
  });
  const { spec } = await api.getCluster('file');
  const printed = (await ebb('cluster get file -o yaml')).stdout;
  for (const input of [file, printed])
    expect(await ebb('apply -f -', input)).toEqual({
      code: 0,
      stdout: 'cluster/file unchanged\n',
      stderr: '',
    });

  const edited = printed.replace('maxNodes: 2', 'maxNodes: 3').replace('team: a', 'tier: b');
  expect((await ebb('apply -f - --dry-run', edited)).stdout).toBe(
    [
      'cluster/file configured (dry run)',
      '  - spec.scaling.maxNodes: 2',
      '  + spec.scaling.maxNodes: 3',
      '  - metadata.labels.team: a',
      '  + metadata.labels.tier: b\n',
    ].join('\n'),
  );
  expect((await api.getCluster('file')).spec).toEqual(spec);

  await ebb('apply -f -', manifest('file'));
  const after = await api.getCluster('file');
  expect([after.spec.expiresAt, after.spec.scaling?.maxNodes]).toEqual([undefined, undefined]);
  expect(after.metadata.labels).toEqual({ 'ebbtide.dev/cluster-id': spec.id });
});

it.concurrent.each([
  ['storageLimit: 9Gi', /line 10, spec.storageLimit: only the operator/],
  ['version: 1.99', /version must be one that this installation offers/],
])('changes nothing if a later document has %s', async (field, message) => {
  const { code, stderr } = await ebb('apply -f -', manifest('first') + manifest('second', field));
  expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
  await expect(api.getCluster('first')).rejects.toMatchObject({ code: 'not-found' });
});

it.concurrent('deletes by selector, but never a protected cluster or its account', async () => {
  const off = { running: false, labels: { env: 'ci' } };
  await api.applyClusters({
    clusters: [
      { name: 'doomed', ...off },
      { name: 'kept', ...off, protected: true },
      { name: 'other', running: false },
    ],
  });
  const refusal = { code: 'conflict', message: expect.stringContaining('kept is protected') };
  await expect(api.deleteCluster('kept')).rejects.toMatchObject(refusal);
  await expect(api.deleteAccount()).rejects.toMatchObject(refusal);
  await expect(api.updateCluster('kept', { ttl: '1s' })).rejects.toMatchObject({ code: 'conflict' });
  const { id } = (await api.getCluster('kept')).spec;
  await expect(api.deleteCluster('other', { id })).rejects.toMatchObject({ code: 'not-found' });
  await expect(
    api.updateCluster('other', { labels: { 'ebbtide.dev/cluster-id': id } }),
  ).rejects.toMatchObject({
    code: 'invalid',
  });

  const { code, stderr } = await ebb('cluster delete -l env=ci --wait');
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/will be deleted: doomed\.[^]*kept is protected/),
  ]);
  expect((await ebb('cluster list -l env=ci')).stdout).toMatch(/^NAME.*EXPIRES AT\nkept .* protected\n$/);
  expect((await api.getCluster('other')).metadata.deletionTimestamp).toBeUndefined();
});

it.concurrent(
  "deletes a narrow token's cluster when its TTL ends, also after the token is revoked",
  async () => {
    const { token } = await api.createToken({ name: 'ci', ownClusters: { maxTtl: '2h' } });
    const asToken = (input: string) => ebb('apply -f -', input, { EBB_TOKEN: token });
    expect((await asToken(manifest('ci-1', 'ttl: 3h'))).stderr).toContain('at most 2h');
    expect((await asToken(manifest('ci-1', 'ttl: 1h'))).stdout).toContain('created');
    expect((await asToken(manifest('ci-1', 'ttl: 60m'))).stdout).toContain('unchanged');
    expect((await asToken(manifest('ci-1'))).stderr).toContain('at most 2h');
    await api.revokeToken('ci');
    await api.updateCluster('ci-1', { ttl: '1s' });
    await untilGone('ci-1');
  },
);

it('lets either a deletion or a protection win their race, never both', async () => {
  for (const name of ['race-1', 'race-2', 'race-3']) {
    await api.applyClusters({ clusters: [{ name, running: false }] });
    const outcomes = await Promise.allSettled([
      api.updateCluster(name, { protected: true }),
      api.deleteCluster(name),
    ]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  }
});

it('creates none of the clusters if the quota has no room for all', async () => {
  const room = (await api.listClusters()).length + 1;
  await stack.api.updateAccount(owner.did, { quotas: { clusters: room } });
  const clusters = Array.from({ length: room + 1 }, (_, at) => ({ name: `many-${at}`, running: false }));
  await expect(api.applyClusters({ clusters })).rejects.toThrow('quota for clusters');
  await expect(api.getCluster('many-0')).rejects.toMatchObject({ code: 'not-found' });
});
