import { createPrivateKey } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { IngressKeys } from './ingress-keys';

const stored = JSON.parse(
  readFileSync(new URL('../../fixtures/ingress-keys-1.json', import.meta.url), 'utf8'),
);
const keys = new IngressKeys({ namespace: 'ebbtide-system', api: { get: async () => stored } } as any);

// Tenants have published these names, and have put these tokens in their DNS.
it('derives the same host names and tokens from a Secret of format 1', async () => {
  expect(await keys.hostLabel('0123456789abcdef0123', { namespace: 'shop', name: 'web.v2' })).toBe(
    'web-v2-974c2273b0776fe079637e51',
  );
  expect(await keys.domainToken('did:web:example.com')).toBe(
    'ebbtide-account=9988c202fd467da5088722eae1cf3389',
  );
  expect(createPrivateKey(await keys.acmeAccountKey()).asymmetricKeyType).toBe('ec');
});
