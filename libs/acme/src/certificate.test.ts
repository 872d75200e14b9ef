import { createAuthority, issue } from '@ebbtide/pki';
import { expect, it } from '@jest/globals';
import { readCertificate } from './certificate';

const authority = await createAuthority('test');
const pairFor = (host: string) => issue(authority, { commonName: 'test', hosts: [host], usage: 'server' });
const [shop, wildcard] = [await pairFor('shop.example.test'), await pairFor('*.example.test')];
const NOW = Date.now();

it.each([
  ['its host', shop, 'shop.example.test'],
  ['its host, with a chain', { ...shop, cert: shop.cert + authority.cert }, 'shop.example.test'],
  ['a host below its wildcard', wildcard, 'shop.example.test'],
  ['its wildcard', wildcard, '*.example.test'],
])('accepts a certificate for %s', (_, pair, host) => {
  expect(readCertificate(pair, host, NOW)).toMatchObject({
    ...pair,
    summary: { digest: expect.stringMatching(/^\w{32}$/) },
  });
});

it.each([
  ['another host', shop, 'blog.example.test', 'other hosts'],
  ['a wildcard that it lacks', shop, '*.example.test', 'other hosts'],
  ['a host two labels below its wildcard', wildcard, 'a.b.example.test', 'other hosts'],
  ['another key', { ...shop, key: wildcard.key }, 'shop.example.test', 'does not belong'],
  [
    'a chain in the wrong order',
    { ...shop, cert: authority.cert + shop.cert },
    'shop.example.test',
    'does not belong',
  ],
  [
    'a damaged chain',
    { ...shop, cert: shop.cert + authority.cert.replace(/\n.{8}/, '\n') },
    'shop.example.test',
    'must be a PEM',
  ],
  ['swapped files', { cert: shop.key, key: shop.cert }, 'shop.example.test', 'must be a PEM'],
  ['empty files', { cert: '', key: '' }, 'shop.example.test', 'must be a PEM'],
  ['a huge chain', { ...shop, cert: shop.cert.repeat(100) }, 'shop.example.test', 'larger than 32 KiB'],
])('refuses %s', (_, pair, host, why) => {
  expect(readCertificate(pair, host, NOW)).toEqual(expect.stringContaining(why));
});

it('refuses a certificate that has expired since it was accepted', () => {
  expect(readCertificate(shop, 'shop.example.test', NOW)).toMatchObject(shop);
  expect(readCertificate(shop, 'shop.example.test', NOW + 400 * 86_400_000)).toMatch(
    /^The certificate expired at /,
  );
});
