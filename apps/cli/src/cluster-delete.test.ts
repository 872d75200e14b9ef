import { expect, it } from '@jest/globals';
import { parseSelector } from '@ebbtide/sdk';
import { deleteMatching } from './cluster-delete';

it.each(['env!=', '!keep', 'env notin (production),!keep'])(
  'refuses to delete by %s, which matches a cluster with no labels',
  async (selector) => {
    const deleting = deleteMatching({} as any, parseSelector(selector), { output: 'table', timeout: '1m' });
    await expect(deleting).rejects.toThrow('every cluster that has no labels');
  },
);
