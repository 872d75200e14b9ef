import { expect, it } from '@jest/globals';
import { labelFault, matchesSelector, parseSelector } from './labels';

const cluster = { metadata: { labels: { env: 'ci', 'example.com/team': 'web', empty: '' } } };

it.each([
  ['env=ci', true],
  ['env == ci , example.com/team', true],
  ['env=ci,example.com/team=db', false],
  ['env!=ci', false],
  ['tier!=a', true],
  ['env in (dev, ci),!tier', true],
  ['env notin (dev,ci)', false],
  ['tier notin (a)', true],
  ['env=', false],
  ['tier=', false],
  ['empty=', true],
  ['!env', false],
  ['constructor', false],
])('matches the selector %j: %s', (selector, expected) => {
  expect(matchesSelector(cluster, parseSelector(selector))).toBe(expected);
});

it.each([
  '',
  ' ',
  ',',
  'env=ci,',
  '=ci',
  '!',
  '*',
  'env=*',
  'env=a=b',
  'env ci',
  '!env=ci',
  'env in (a',
  'env in a',
  'a>1',
  'a'.repeat(5_000),
])('refuses the selector %#', (selector) => {
  expect(() => parseSelector(selector)).toThrow(/selector must/);
});

it.each([
  ['env', 'ci', undefined],
  ['app.kubernetes.io/name', '', undefined],
  ['notebbtide.dev/a', 'b', undefined],
  ['ebbtide.dev/cluster-id', 'a', 'reserved'],
  ['x.ebbtide.dev/a', 'a', 'reserved'],
  ['app.kubernetes.io/instance', 'a', 'reserved'],
  ['constructor', 'a', 'reserved'],
  ['Ebbtide.dev/a', 'a', 'key must'],
  ['a/b/c', 'a', 'key must'],
  ['/a', 'a', 'key must'],
  ['a', 'b c', 'value must'],
  ['a', 'b'.repeat(64), 'value must'],
])('judges the label %s=%s', (key, value, fault) => {
  expect(labelFault(key, value)).toEqual(fault && expect.stringContaining(fault));
});
