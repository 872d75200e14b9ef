import { expect, it } from '@jest/globals';
import type { Cluster } from '@ebbtide/sdk';
import { checkVersionChange } from './version-change';

const OFFERED = ['1.32', '1.33', '1.34'];
const at = (status: object, spec = {}) =>
  ({ metadata: { name: 'dev' }, spec: { running: true, version: '1.32', ...spec }, status }) as Cluster;
const upgrading = (step: string) =>
  at({ version: '1.32', upgrade: { to: '1.33', step } }, { version: '1.33' });

it.each([
  ['the next minor', at({ version: '1.32' }), '1.33'],
  ['the present one, while off', at({ version: '1.32' }, { running: false }), '1.32'],
  ['the one that is under way', upgrading('Starting'), '1.33'],
  ['a failed one again', upgrading('Failed'), '1.33'],
  ['giving a failed one up', upgrading('Failed'), '1.32'],
])('allows %s', (_, cluster, to) => {
  expect(() => checkVersionChange(cluster, to, OFFERED)).not.toThrow();
});

it.each([
  ['a skip', at({ version: '1.32' }), '1.34', /one minor at a time/],
  ['a skip past a failed upgrade', upgrading('Failed'), '1.34', /one minor at a time/],
  ['a downgrade', at({ version: '1.33' }), '1.32', /can't be downgraded/],
  ['what is not offered', at({ version: '1.34' }), '1.35', /offers \(1.32, 1.33, 1.34\), not 1.35/],
  ['turning back during the backup', upgrading('BackingUp'), '1.32', /is being upgraded to 1.33/],
  ['turning back during the start', upgrading('Starting'), '1.32', /is being upgraded to 1.33/],
  ['a cluster that is off', at({ version: '1.32' }, { running: false }), '1.33', /ebb cluster up dev/],
  ['a cluster that never started', at({}), '1.33', /has not started yet/],
])('refuses %s', (_, cluster, to, message) => {
  expect(() => checkVersionChange(cluster, to, OFFERED)).toThrow(message);
});
