import { createPrivateKey, X509Certificate } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { createAuthority, issue } from './authority';

const authority = await createAuthority('test');
const root = new X509Certificate(authority.cert);

describe('an authority', () => {
  it('issues a certificate that only it vouches for, and that cannot sign others', async () => {
    const { cert, key } = await issue(authority, { commonName: 'a', usage: 'client' });
    const leaf = new X509Certificate(cert);
    const namesake = new X509Certificate((await createAuthority('test')).cert);
    expect([leaf.verify(root.publicKey), leaf.verify(namesake.publicKey)]).toEqual([true, false]);
    expect([root.ca, leaf.ca]).toEqual([true, false]);
    expect(leaf.checkPrivateKey(createPrivateKey(key))).toBe(true);
  });

  it('names the user, the groups and the hosts', async () => {
    const subject = {
      commonName: 'system:node:a',
      organizations: ['one', 'two'],
      hosts: ['a.test', '10.0.0.1'],
    };
    expect(new X509Certificate((await issue(authority, { ...subject, usage: 'both' })).cert)).toMatchObject({
      subject: 'O=one\nO=two\nCN=system:node:a',
      subjectAltName: 'DNS:a.test, IP Address:10.0.0.1',
    });
  });

  it.each([
    ['server', '1.3.6.1.5.5.7.3.1'],
    ['client', '1.3.6.1.5.5.7.3.2'],
  ] as const)('limits a %s to that use', async (usage, oid) => {
    expect(new X509Certificate((await issue(authority, { commonName: 'a', usage })).cert).keyUsage).toEqual([
      oid,
    ]);
  });
});
