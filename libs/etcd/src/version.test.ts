import { expect, it } from '@jest/globals';
import { securityProblem, versionProblem } from './version';

it.each(['3.5.13', '3.5.16', '3.5.100'])('accepts etcd %s', (version) => {
  expect(versionProblem(version)).toBeUndefined();
});

it.each(['3.4.16', '3.4.23', '3.5.9', '3.5.12', '3.6.4', 'unknown'])('refuses etcd %s', (version) => {
  expect(versionProblem(version)).toContain(`is version ${version},`);
});

it.each([
  ['3.5.21', expect.stringMatching(/outside its prefix.*Use etcd 3\.5\.33 /)],
  ['3.5.32', expect.stringContaining('outside its prefix')],
  ['3.6.14', expect.stringContaining('do not start')],
  ['3.5.33', undefined],
  ['3.5.100', undefined],
])('advises on etcd %s', (version, advice) => expect(securityProblem(version)).toEqual(advice));
