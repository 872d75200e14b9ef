import { expect, it } from '@jest/globals';
import { differenceOf } from './declarations';

const present: any = {
  metadata: { name: 'a', labels: { 'ebbtide.dev/cluster-id': 'i', env: 'ci' } },
  spec: {
    running: false,
    version: '1.33',
    ttl: '1h',
    backups: { every: '1h', keep: 30 },
    scaling: { maxNodes: 2 },
  },
  status: {},
};

it('finds no change in other spellings of the same settings', () => {
  const same = { version: 'v1.33', ttl: '60m', protected: false, backups: { every: '1h' }, maxNodes: 2 };
  expect(differenceOf(present, { name: 'a', labels: { env: 'ci' }, ...same })).toEqual({
    changes: [],
    update: {},
  });
});

it('resets what is omitted, except where the default could start, upgrade, expose or erase something', () => {
  const cluster = { ...present, spec: { ...present.spec, protected: true } };
  expect(differenceOf(cluster, { name: 'a' }).update).toStrictEqual({
    ttl: null,
    backups: { every: null },
    maxNodes: null,
    labels: { env: null },
  });
});
