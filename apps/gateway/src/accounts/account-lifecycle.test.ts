import { expect, it } from '@jest/globals';
import { FINALIZER } from '@ebbtide/hosting';
import { AccountLifecycle } from './account-lifecycle';

const DID = 'did:web:tenant.example';

it("keeps a deleted account's suspension, although the hosting API server fails as it is written again", async () => {
  const metadata = { name: 'a', finalizers: [FINALIZER], deletionTimestamp: '2026-01-01T00:00:00Z' };
  let stored: object | undefined = { metadata, spec: { did: DID, suspended: true }, status: {} };
  let reconcile!: (did: string) => Promise<unknown>;
  let isDown = true;
  const quiet = { onChange: () => undefined };
  const hosting = {
    api: { patch: async () => void (stored = undefined) },
    clusters: quiet,
    queue: (_name: string, pass: typeof reconcile) => void (reconcile = pass),
  };
  const changes = {
    async open() {
      if (isDown) throw new Error('down');
    },
    change: async (_did: string, patchFor: () => object) =>
      void (stored = { metadata: {}, spec: patchFor() }),
  };
  const parts = [
    hosting,
    { informer: quiet, get: () => stored, clustersOf: () => [] },
    {},
    { with: () => [] },
    { stands: async () => false, remove: async () => true },
    { erase: async () => undefined },
    quiet,
    changes,
  ];
  new AccountLifecycle(...(parts as unknown as ConstructorParameters<typeof AccountLifecycle>)).onLeading();

  await expect(reconcile(DID)).rejects.toThrow('down');
  expect(stored).toBeUndefined();
  isDown = false;
  await reconcile(DID);
  expect(stored).toMatchObject({ spec: { suspended: true } });
});
