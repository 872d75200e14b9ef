import { expect, it } from '@jest/globals';
import { Compactor } from './compactor';

/** Clusters are named after their etcds. */
function compactorOf(stores: string[]) {
  const state = { revision: 1, compacted: [] as string[], warnings: 0 };
  const clusters = stores.map((store) => ({ metadata: { name: store }, spec: { store } }));
  const hosting = {
    clusters: { list: () => clusters },
    manages: ({ name }: { name: string }) => name !== 'theirs',
  };
  const history = ({ store }: { store: string }) => ({
    revision: () => (store === 'down' ? Promise.reject(new Error('No answer')) : `${state.revision}`),
    compact: (revision: string) => state.compacted.push(`${store}@${revision}`),
  });
  const log = { warn: () => state.warnings++ };
  return { state, compactor: new Compactor(hosting as never, { history } as never, log as never) };
}

it('compacts each etcd once a run, up to the revision of the previous run, even if another etcd fails', async () => {
  const { state, compactor } = compactorOf(['down', 'a', 'a', 'theirs']);
  for (state.revision of [1, 5, 9]) await compactor.compactAll();
  expect(state).toMatchObject({ compacted: ['a@1', 'a@5'], warnings: 3 });
});
