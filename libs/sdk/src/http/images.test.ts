import { expect, it } from '@jest/globals';
import { parseImageName } from './images';

it.each([
  ['app', 'docker.io/library/app:latest'],
  ['me/app:1', 'docker.io/me/app:1'],
  ['index.docker.io/app', 'docker.io/library/app:latest'],
  ['ghcr.io/me/my__app-x:V1.2', 'ghcr.io/me/my__app-x:V1.2'],
  ['localhost/app', 'localhost/app:latest'],
  ['registry:5000/app', 'registry:5000/app:latest'],
  ['registry:5000', 'docker.io/library/registry:5000'],
])('completes the name %s as a kubelet does', (name, full) => {
  expect([parseImageName(name), parseImageName(full)]).toEqual([full, full]);
});

it.each([
  '',
  'App',
  'app:',
  '../app',
  './app',
  'a.io//b',
  'a b',
  `app@sha256:${'0'.repeat(64)}`,
  'a'.repeat(250),
])('refuses the name %j', (name) => expect(parseImageName(name)).toBeUndefined());
