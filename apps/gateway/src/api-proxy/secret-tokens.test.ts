import { createHash, createPrivateKey, createPublicKey } from 'node:crypto';
import type { Hosting } from '@ebbtide/hosting';
import { generateKeyPair, publicKeyOf } from '@ebbtide/pki';
import { expect, it } from '@jest/globals';
import { SignJWT } from 'jose';
import { SECRET_TOKEN_ISSUER, SecretTokens } from './secret-tokens';

const [A, B, C] = [1, 2, 3].map(() => generateKeyPair().privateKey) as [string, string, string];
const BARE = { clusterKey: undefined, path: '/api' };
const pathOf = (name: string) => ({ clusterKey: `home/${name}`, path: '/api' });

function tokenOf(signer: string, named = signer) {
  const der = createPublicKey(named).export({ type: 'spki', format: 'der' });
  return new SignJWT({ iss: SECRET_TOKEN_ISSUER })
    .setProtectedHeader({ alg: 'ES256', kid: createHash('sha256').update(der).digest('base64url') })
    .sign(createPrivateKey(signer));
}

/** Clusters whose ids are their names, each with its own key and then its ancestors'. */
function installation(initial: Record<string, string[]>) {
  const clusters = new Map<string, { cluster: object; keys: string[] }>();
  const state = { reads: 0, failing: '' };
  let notify!: (cluster: object, change: object) => void;
  const get = async (_kind: unknown, { name }: { name: string }) => {
    const id = name.split('-')[1]!;
    state.reads++;
    if (id === state.failing) throw new Error('down');
    const [own, ...former] = clusters.get(id)!.keys;
    const formerTokenVerifiers = btoa(former.map(publicKeyOf).join(''));
    const metadata = { annotations: { 'ebbtide.dev/format': '1' } };
    return own && { metadata, data: { serviceAccountKey: btoa(own), formerTokenVerifiers } };
  };
  const tokens = new SecretTokens({
    api: { get },
    cluster: (id: string) => clusters.get(id)?.cluster,
    clusters: {
      get: (key: string) => clusters.get(key.replace('home/', ''))?.cluster,
      onChange: (handler: typeof notify) => (notify = handler),
    },
  } as unknown as Hosting);
  const put = (id: string, keys: string[], account = 'did:plc:owner') => {
    clusters.set(id, { cluster: { metadata: { namespace: 'home', name: id }, spec: { id, account } }, keys });
    notify(clusters.get(id)!.cluster, { deleted: false });
  };
  const remove = (id: string) => {
    const { cluster } = clusters.get(id)!;
    clusters.delete(id);
    notify(cluster, { deleted: true });
  };
  for (const [id, keys] of Object.entries(initial)) put(id, keys);
  return { tokens, state, put, remove };
}

it('finds the cluster that signed a token, with or without a cluster in the path, and no other cluster', async () => {
  const { tokens, state } = installation({ a: [A], b: [B], unstarted: [], damaged: ['no key'] });
  const token = await tokenOf(A);
  expect(await tokens.clusterIdOf(token, pathOf('a'))).toBe('a');
  expect(state.reads).toBe(1);
  expect(await tokens.clusterIdOf(token, BARE)).toBe('a');
  expect(await tokens.clusterIdOf(await tokenOf(B), BARE)).toBe('b');
  for (const name of ['b', 'unstarted', 'damaged', 'absent'])
    expect(await tokens.clusterIdOf(token, pathOf(name))).toBeUndefined();
  expect(state.reads).toBe(4);
});

it("refuses a malformed token, and one that names a cluster's key but is not signed by it", async () => {
  const { tokens } = installation({ a: [A] });
  for (const token of [await tokenOf(B, A), await tokenOf(B), 'a.b.c'])
    for (const route of [BARE, pathOf('a')]) expect(await tokens.clusterIdOf(token, route)).toBeUndefined();
});

it('requires the path to name the cluster if a restored cluster also accepts the token', async () => {
  const { tokens, put, remove } = installation({ a: [A], copy: [] });
  const token = await tokenOf(A);
  expect(await tokens.clusterIdOf(token, BARE)).toBe('a');
  put('copy', [C, A]);
  await expect(tokens.clusterIdOf(token, BARE)).rejects.toThrow('the path must name the cluster');
  expect(await tokens.clusterIdOf(token, pathOf('copy'))).toBe('copy');
  expect(await tokens.clusterIdOf(await tokenOf(C), BARE)).toBe('copy');
  remove('a');
  await expect(tokens.clusterIdOf(token, BARE)).rejects.toThrow('the path must name the cluster');
  remove('copy');
  expect(await tokens.clusterIdOf(token, BARE)).toBeUndefined();
});

it("ignores another account's restored cluster when the path names no cluster", async () => {
  const { tokens, put } = installation({});
  put('before', [B, A], 'did:plc:other');
  put('a', [A]);
  put('after', [C, A], 'did:plc:other');
  const token = await tokenOf(A);
  expect(await tokens.clusterIdOf(token, BARE)).toBe('a');
  expect(await tokens.clusterIdOf(token, pathOf('after'))).toBe('after');
});

it('reports keys that could not be read as unavailable, and reads them again later', async () => {
  const { tokens, state } = installation({ a: [A], b: [B] });
  const token = await tokenOf(A);
  state.failing = 'b';
  await expect(tokens.clusterIdOf(token, BARE)).rejects.toMatchObject({ code: 'unavailable' });
  expect(await tokens.clusterIdOf(token, pathOf('a'))).toBe('a');
  state.failing = '';
  expect(await tokens.clusterIdOf(token, BARE)).toBe('a');
});
