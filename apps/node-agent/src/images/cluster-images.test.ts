import { Readable } from 'node:stream';
import { Clock } from '@ebbtide/clock';
import { pollUntil } from '@ebbtide/concurrency';
import type { NodeImage } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { ClusterImages } from './cluster-images';
import { SECRET_HEADER } from './mirror';

const NAME = 'ghcr.io/me/app:1';
const image = (version: string): NodeImage => ({
  name: NAME,
  manifest: { mediaType: 'manifest', digest: `sha256:${version}`, size: `sha256:${version}`.length },
  blobs: ['sha256:layer'],
});

/** A node whose gateway sends each blob's digest as its content. */
async function node() {
  const state = {
    listed: [image('old')],
    isDown: false,
    asked: [] as string[],
    tags: new Map<string, string>(),
    mirror: { registries: [] as string[], url: '', secret: '' },
  };
  const images = new ClusterImages(
    (digest) => {
      if (digest) state.asked.push(digest);
      if (state.isDown) return Promise.reject(new Error('it is down'));
      return Promise.resolve(Readable.from([Buffer.from(digest ?? JSON.stringify(state.listed))]));
    },
    {
      useMirror: (registries, url, secret) => void (state.mirror = { registries, url, secret }),
      digests: () => Promise.resolve(new Map(state.tags)),
      untag: (names) => Promise.resolve(names.forEach((name) => state.tags.delete(name))),
    },
    new Clock(),
    () => undefined,
  );
  await images.listen();
  const ask = (method: string, path: string, secret = state.mirror.secret) =>
    fetch(`${state.mirror.url}/v2/${path}`, { method, headers: { [SECRET_HEADER]: secret } });
  return { state, images, ask };
}

it('holds a pull until it knows the images, and then mirrors only their registries', async () => {
  const { state, images, ask } = await node();
  expect(state.mirror.registries).toEqual(['_default']);
  const held = ask('HEAD', 'me/app/manifests/1?ns=ghcr.io');
  await images.refresh();
  expect((await held).headers.get('docker-content-digest')).toBe('sha256:old');
  expect(await (await ask('GET', 'me/app/blobs/sha256:layer?ns=ghcr.io')).text()).toBe('sha256:layer');
  expect(state.mirror.registries).toEqual(['ghcr.io']);
});

it('tells the gateway nothing of other images, and serves nobody without the secret', async () => {
  const { state, images, ask } = await node();
  await images.refresh();
  const others = [
    'me/app/manifests/2?ns=ghcr.io',
    'me/app/manifests/1?ns=quay.io',
    'me/app/blobs/sha256:other?ns=ghcr.io',
    'me/other/blobs/sha256:layer?ns=ghcr.io',
  ];
  for (const path of others) expect((await ask('GET', path)).status).toBe(404);
  expect((await ask('GET', 'me/app/manifests/1?ns=ghcr.io', 'guess')).status).toBe(403);
  expect(state.asked).toEqual([]);
});

it('keeps its names and tags while the gateway is down, and catches up by itself', async () => {
  const { state, images, ask } = await node();
  await images.refresh();
  state.tags.set(NAME, 'sha256:old');
  Object.assign(state, { isDown: true, listed: [image('new')] });
  expect(await images.refresh()).toBe(false);
  expect((await ask('HEAD', 'me/app/manifests/1?ns=ghcr.io')).status).toBe(200);
  expect(await (await ask('GET', 'me/app/blobs/sha256:layer?ns=ghcr.io')).text()).toContain('it is down');
  expect(state.tags.has(NAME)).toBe(true);
  state.isDown = false;
  expect(await pollUntil(() => !state.tags.has(NAME), { timeoutMs: 10_000 })).toBe(true);
});

it('untags a deleted image, and no image that it never listed', async () => {
  const { state, images } = await node();
  state.tags.set(NAME, 'sha256:old').set('ghcr.io/me/app:2', 'sha256:public');
  await images.refresh();
  expect(state.tags.size).toBe(2);
  state.listed = [];
  await images.refresh();
  expect([[...state.tags.keys()], state.mirror.registries]).toEqual([['ghcr.io/me/app:2'], []]);
});

it('untags the old image if its pull ends after the tag was loaded again', async () => {
  const { state, images, ask } = await node();
  await images.refresh();
  await ask('HEAD', 'me/app/manifests/1?ns=ghcr.io');
  state.listed = [image('new')];
  await images.refresh();
  state.tags.set(NAME, 'sha256:old');
  expect(await pollUntil(() => !state.tags.has(NAME), { timeoutMs: 10_000 })).toBe(true);
}, 15_000);
