import { X509Certificate } from 'node:crypto';
import { afterEach, expect, it, jest } from '@jest/globals';
import { issue } from '@ebbtide/pki';
import { areKeysValid, caOf, generateClusterKeys, keysFingerprint, keysFor, nodeCaOf } from './cluster-keys';

const keys = await generateClusterKeys('id');
const build = (ca: number, trustsNextCa = false) => ({ version: '1.34', ca, trustsNextCa });

afterEach(() => void jest.restoreAllMocks());

it('rotates the CA in idempotent steps, and keeps the encryption key', async () => {
  expect(await keysFor('id', build(0), keys)).toEqual(keys);
  const both = await keysFor('id', build(0, true), keys);
  expect([caOf(both), await keysFor('id', build(0, true), both)]).toEqual([caOf(keys), both]);
  const rotated = await keysFor('id', build(1), both);
  expect([caOf(rotated), await keysFor('id', build(1), rotated)]).toEqual([nodeCaOf(both), rotated]);
  expect(rotated.caKey).not.toBe(keys.caKey);
  expect(keysFingerprint(rotated)).toBe(keysFingerprint(keys));
});

it('renews both CAs years before they expire, and stays compatible with the old certificates', async () => {
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 8 * 365 * 86_400_000);
  const renewed = await keysFor('id', build(0), keys);
  for (const name of ['caCert', 'aggregatorCaCert'] as const)
    expect(new X509Certificate(renewed[name]).validToDate.getTime()).toBeGreaterThan(
      Date.now() + 9 * 365 * 86_400_000,
    );
  const leaf = new X509Certificate((await issue(caOf(renewed), { commonName: 'a', usage: 'client' })).cert);
  const old = new X509Certificate(keys.caCert);
  expect([leaf.checkIssued(old), leaf.verify(old.publicKey)]).toEqual([true, true]);
});

it.each([
  { caKey: keys.aggregatorCaKey },
  { caCert: 'text' },
  { secretboxKey: 'AA==' },
  { serviceAccountKey: undefined },
])('tells damaged keys from whole ones (%#)', (damage) =>
  expect([areKeysValid(keys), areKeysValid({ ...keys, ...damage } as any)]).toEqual([true, false]),
);
