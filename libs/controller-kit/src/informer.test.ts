import { describe, expect, it } from '@jest/globals';
import { Clock } from '@ebbtide/clock';
import type { KubeObject } from '@ebbtide/sdk';
import type { KubeClient } from './client';
import { KubeError } from './errors';
import { Informer } from './informer';
import { ConfigMaps } from './kinds';

type Versions = Record<string, number>;
type Listing = [version: number, objects: Versions];

const objectsOf = (versions: Versions): KubeObject[] =>
  Object.entries(versions).map(([name, version]) => ({
    metadata: { name, uid: name, resourceVersion: String(version) },
  }));

/** Returns the cache, and the names that changed in it, after an expired watch has caused a second list. */
async function relisted(
  first: Listing,
  second: Listing,
  ownWrites: Versions = {},
): Promise<[Versions, string[]]> {
  const listings = [first, second];
  const watches = [Promise.withResolvers<never>(), Promise.withResolvers<never>()];
  const client = {
    list: () => {
      const [version, objects] = listings.shift()!;
      return Promise.resolve({ items: objectsOf(objects), resourceVersion: String(version) });
    },
    watch: async function* () {
      yield await watches[1 - listings.length]!.promise;
    },
  };
  const informer = new Informer(
    client as unknown as KubeClient,
    ConfigMaps,
    {
      warn: () => undefined,
    },
    new Clock(),
  );
  await informer.synced;
  for (const object of objectsOf(ownWrites)) informer.observe(object);
  const changed: string[] = [];
  informer.onChange(({ metadata }) => changed.push(metadata!.name!));
  changed.length = 0;
  watches[0]!.reject(new KubeError('Watching', { code: 410 }));
  await new Promise<void>((resolve) => informer.onCurrent(() => listings.length === 0 && resolve()));
  informer.stop();
  const copy = informer
    .list()
    .map(({ metadata }) => [metadata!.name!, Number(metadata!.resourceVersion)] as const);
  return [Object.fromEntries(copy), changed.sort()];
}

describe('a list after an expired watch', () => {
  it('catches up on missed changes, and reports only those', async () => {
    expect(
      await relisted([10, { same: 1, changed: 2, gone: 3 }], [20, { same: 1, changed: 12, added: 13 }]),
    ).toEqual([{ same: 1, changed: 12, added: 13 }, ['added', 'changed', 'gone']]);
  });

  it('keeps our own writes that are later than it', async () => {
    expect(await relisted([10, { changed: 2 }], [20, { changed: 2 }], { changed: 21, added: 22 })).toEqual([
      { changed: 21, added: 22 },
      [],
    ]);
  });

  it.each([5, 20])('follows an etcd that was restored, and is now at revision %d', async (version) => {
    expect(await relisted([10, { same: 1, undone: 8, gone: 9 }], [version, { same: 1, undone: 2 }])).toEqual([
      { same: 1, undone: 2 },
      ['gone', 'undone'],
    ]);
  });
});

it('calls every handler for every change, even if an earlier handler throws', async () => {
  const [watched, warnings, calls] = [Promise.withResolvers<undefined>(), [] as object[], [] as string[]];
  const client = {
    list: () => Promise.resolve({ items: objectsOf({ listed: 1 }), resourceVersion: '1' }),
    watch: async function* () {
      yield { type: 'ADDED', object: objectsOf({ added: 2 })[0] };
      yield { type: 'DELETED', object: objectsOf({ listed: 3 })[0] };
      watched.resolve(undefined);
      await new Promise(() => undefined);
    },
  };
  const informer = new Informer(
    client as unknown as KubeClient,
    ConfigMaps,
    {
      warn: (fields) => void warnings.push(fields),
    },
    new Clock(),
  );
  const fail = () => {
    throw new Error('a bug');
  };
  informer.onChange(fail);
  informer.onCurrent(fail);
  informer.onChange(({ metadata }, { deleted }) => calls.push(`${deleted ? '-' : '+'}${metadata!.name!}`));
  informer.onCurrent(() => calls.push('current'));
  await watched.promise;
  informer.stop();
  expect(calls).toEqual(['+listed', 'current', '+added', '-listed']);
  expect(warnings).toEqual(Array(4).fill({ kind: 'ConfigMap', error: 'a bug' }));
});

it('resumes a watch that the server has ended from its last bookmark, and does not cache the bookmark', async () => {
  const resumedAt = Promise.withResolvers<string>();
  const client = {
    list: () => Promise.resolve({ items: [], resourceVersion: '1' }),
    watch: async function* (_kind: unknown, _selection: unknown, version: string) {
      if (version === '1') return yield { type: 'BOOKMARK', object: { metadata: { resourceVersion: '8' } } };
      resumedAt.resolve(version);
      await new Promise(() => undefined);
    },
  };
  const log = { warn: () => undefined };
  const informer = new Informer(client as unknown as KubeClient, ConfigMaps, log, new Clock());
  expect(await resumedAt.promise).toBe('8');
  informer.stop();
  expect(informer.list()).toEqual([]);
});

it('trims what it lists, what it watches and what it is shown', async () => {
  const [listed, watched, written] = objectsOf({ listed: 1, watched: 2, written: 3 }).map((object) => ({
    ...object,
    data: { large: 'value' },
  }));
  const delivered = Promise.withResolvers<undefined>();
  const client = {
    list: async (_: unknown, __: unknown, trim: (object: unknown) => unknown) => ({
      items: [trim(listed)],
      resourceVersion: '1',
    }),
    watch: async function* () {
      yield { type: 'ADDED', object: watched };
      delivered.resolve(undefined);
      await new Promise(() => undefined);
    },
  };
  const kind = { ...ConfigMaps, trim: ({ metadata }: KubeObject) => ({ metadata }) };
  const informer = new Informer(
    client as unknown as KubeClient,
    kind,
    { warn: () => undefined },
    new Clock(),
  );
  await delivered.promise;
  expect(informer.observe(written!)).toHaveProperty('data');
  informer.stop();
  expect(informer.list().map((object) => 'data' in object)).toEqual([false, false, false]);
});
