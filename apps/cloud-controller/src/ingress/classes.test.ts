import { INGRESS_CLASS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { LEGACY_CLASS } from './annotations';
import { isOurs } from './classes';

const OURS = INGRESS_CLASS.controller;

it.each([
  ['names our class', 'ebbtide', undefined, { ebbtide: OURS }, true],
  ['names our class, which the tenant has deleted', 'ebbtide', undefined, {}, true],
  ["names a class of the tenant's that has our controller", 'nginx', undefined, { nginx: OURS }, true],
  ['names our class in the deprecated annotation', undefined, 'ebbtide', { ebbtide: OURS }, true],
  ['has no class', undefined, undefined, { ebbtide: OURS }, false],
  ['names another class', 'nginx', undefined, { nginx: 'k8s.io/ingress-nginx' }, false],
  ['names a class that does not exist', 'nginx', undefined, { ebbtide: OURS }, false],
  ['names another class in the deprecated annotation', 'ebbtide', 'nginx', { ebbtide: OURS }, false],
  [
    'names a class `ebbtide` that has another controller',
    'ebbtide',
    undefined,
    { ebbtide: 'a.test/b' },
    false,
  ],
])('decides about an Ingress that %s', (_, ingressClassName, legacy, controllers, expected) => {
  const classes = new Map(
    Object.entries(controllers).map(([name, controller]) => [name, { spec: { controller } }]),
  );
  const metadata = legacy ? { annotations: { [LEGACY_CLASS]: legacy } } : {};
  expect(isOurs({ metadata, spec: { ingressClassName } }, classes)).toBe(expected);
});
