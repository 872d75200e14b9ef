import { expect, it } from '@jest/globals';
import { listFor } from './image-list';

const [never, loaded]: any[] = [{ status: {} }, { status: { firstImageLoadAt: '2030-01-01T00:00:00Z' } }];
const down = () => Promise.reject(new Error('The archive is down.'));

it.each([loaded, undefined])(
  'does not take a failed read for an empty list in the cluster %j',
  async (cluster) => {
    await expect(listFor(cluster, down())).rejects.toThrow('The archive is down.');
  },
);

it('does without the archive in a cluster into which nothing was loaded', async () => {
  expect(await listFor(never, down())).toEqual([]);
});

it('lists an image whose load this replica has not seen yet', async () => {
  const stored: any[] = [{ name: 'ghcr.io/me/app:1' }];
  expect(await listFor(never, Promise.resolve(stored))).toEqual(stored);
});
