import { expect, it } from '@jest/globals';
import { ExpiryReconciler } from './expiry.reconciler';

const expiresAt = new Date(1_000).toISOString();

it.each([
  ['sets a timer for a TTL that has not ended', { expiresAt }, 999, { at: 1_000 }, []],
  ['deletes the version of the cluster that it saw', { expiresAt, running: false }, 1_000, undefined, ['7']],
  ['waits an hour if the TTL ended long before it started', { expiresAt }, 700_000, { at: 4_300_000 }, []],
  ['keeps a protected cluster', { expiresAt, protected: true }, 1_000, undefined, []],
  ['keeps a cluster with no TTL', {}, 1_000, undefined, []],
  ['keeps a cluster whose time it cannot read', { expiresAt: 'noon' }, 1_000, undefined, []],
])('%s', async (_, spec, now, requeue, expected) => {
  const deleted: string[] = [];
  let reconcile!: (id: string) => Promise<unknown>;
  const hosting: any = {
    clock: { now: () => now },
    cluster: () => ({ metadata: { name: 'a', resourceVersion: '7' }, spec }),
    controller: (controller: any) => (reconcile = controller.reconcile),
    api: { deleteUnchanged: async (_kind: unknown, read: any) => deleted.push(read.resourceVersion) },
  };
  new ExpiryReconciler(hosting, { info() {}, warn() {} } as any);
  expect([await reconcile('id'), deleted]).toEqual([requeue, expected]);
});
