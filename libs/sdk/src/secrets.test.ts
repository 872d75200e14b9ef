import { expect, it } from '@jest/globals';
import { parsePayload } from './payload';
import { isSecretPath, SecretWrite } from './secrets';

it.each(['a', 'app/db.v1', '.env', 'data/a..b', 'a/'.repeat(7) + 'a'])('accepts the path %s', (path) => {
  expect(isSecretPath(path)).toBe(true);
});

it.each([
  '',
  '..',
  'a/../b',
  'a/.',
  'a.',
  '/a',
  'a/',
  'a//b',
  'a%2F',
  'a?x',
  'a b',
  'a\n',
  'é',
  'a/'.repeat(8) + 'a',
  'a'.repeat(201),
])('refuses the path %j', (path) => expect(isSecretPath(path)).toBe(false));

it.each<[unknown, string]>([
  [[], 'entries must be a list'],
  [[[]], 'entries must be a list'],
  [
    [
      { key: 'a', base64: '' },
      { key: 'a', base64: '' },
    ],
    'each with a different key',
  ],
  [[{ key: 'a=b', base64: '' }], 'entries.0.key must be'],
  [[{ key: 'a', base64: 'not base64' }], 'entries.0.base64 must be base64.'],
])('refuses the entries %j', (entries, cause) => {
  expect(() => parsePayload(SecretWrite, { path: 'a', entries })).toThrow(cause);
});
