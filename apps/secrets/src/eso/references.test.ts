import { expect, it } from '@jest/globals';
import { referencesOf } from './references';

const ours = { kind: 'ClusterSecretStore', name: 'ebbtide' };
const reading = (key: string, sourceRef?: object) => ({ remoteRef: { key }, sourceRef });

it('takes the paths and searches that go to our store, and no key that is not a path', () => {
  const data = [
    reading('a'),
    reading('/b'),
    reading('a'),
    reading('../other/data/c'),
    reading('d', { storeRef: { name: 'mine' } }),
  ];
  const dataFrom = [
    { extract: { key: 'e' } },
    { find: {} },
    { find: { path: 'f' } },
    { extract: { key: 'g' }, sourceRef: { generatorRef: {} } },
  ];
  expect(referencesOf({ spec: { secretStoreRef: ours, data, dataFrom } })).toEqual({
    paths: ['a', 'b', 'e'],
    searches: ['', 'f'],
  });
});

it("takes nothing of a tenant's store of the same name", () => {
  const data = [reading('a'), reading('b', { storeRef: ours })];
  expect(referencesOf({ spec: { secretStoreRef: { name: 'ebbtide' }, data } }).paths).toEqual(['b']);
});
