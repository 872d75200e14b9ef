import { expect, it } from '@jest/globals';
import { hasPrefix, targetOf } from './request-target';

it.each([
  ['Shop.Example.com.:8443', '/a?b=/../', 'shop.example.com', '/a'],
  ['[::1]', '//a///b/', '[::1]', '/a/b/'],
  ['a', '/%61dmin%2Fx', 'a', '/admin/x'],
  ['a', '/100%/.well-known/a..b', 'a', '/100%/.well-known/a..b'],
])('reads the host %s and the target %s', (authority, url, host, path) => {
  expect(targetOf(authority, url)).toEqual({ authority, host, path });
});

it.each([undefined, '', 'a b', 'user@a', 'a/b', 'a:http', 'a'.repeat(255)])(
  'refuses the host %s',
  (authority) => {
    expect(targetOf(authority, '/')).toContain('Host header');
  },
);

it.each(['', '*', 'http://a/', '/a b', '/a#b', '/a\r\nb: c'])('refuses the target %j', (url) => {
  expect(targetOf('a', url)).toContain('must be a path');
});

it.each(['/a/../b', '/a/.', '/a/%2e%2E/b', '/a%2f..%2fb', '/a\\..\\b', '/a/..;/b'])(
  'refuses the dot segment in %s',
  (url) => {
    expect(targetOf('a', url)).toContain('segments');
  },
);

it.each([
  ['/', '/', true],
  ['/foo', '/foo/', true],
  ['/foo/', '/foo', true],
  ['/foo/bar', '/foo', true],
  ['/foobar', '/foo', false],
  ['/FOO', '/foo', false],
])('says whether %s has the prefix %s', (path, prefix, matches) => {
  expect(hasPrefix(path, prefix)).toBe(matches);
});
