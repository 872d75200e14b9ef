import { Clock } from '@ebbtide/clock';
import { AccountChanges } from '@ebbtide/clusters';
import { FINALIZER } from '@ebbtide/hosting';
import { expect, it } from '@jest/globals';
import { AccountReconciler } from './account.reconciler';

const DID = 'did:web:tenant.example';
const REF = { namespace: 'system', name: 'a' };
const RESTRICTIONS = { admitted: false, suspended: true, quotas: { nodes: 1 } };

/** The stored Accounts, with one that is being deleted, and the way to start a gateway that dies at some write. */
function deleting(spec: object) {
  const metadata = { ...REF, finalizers: [FINALIZER], deletionTimestamp: '2026-01-01T00:00:00Z' };
  const stored = new Map<string, any>([['a', { metadata, spec: { did: DID, ...spec }, status: {} }]]);
  function gateway(writesLeft = Infinity) {
    const write = (change: (object: any) => unknown) => async (_kind: unknown, object: any) => {
      if (writesLeft-- <= 0) throw new Error('killed');
      change(object);
      return object;
    };
    const put = write((object) => stored.set(object.metadata.name, object));
    const remove = write(({ name }) => stored.delete(name));
    const get = async (_kind: unknown, { name }: typeof REF) => stored.get(name);
    let reconcile!: (did: string) => Promise<unknown>;
    const quiet = { onChange: () => undefined };
    const hosting: any = {
      // The only patch is that which removes the finalizer.
      api: { get, create: put, apply: put, delete: remove, patch: remove },
      clusters: quiet,
      clock: new Clock(),
      controller: (spec: { reconcile: typeof reconcile }) => void (reconcile = spec.reconcile),
    };
    const informer = { ...quiet, get: (key: string) => stored.get(key.split('/')[1]!), observe: Object };
    const accounts: any = { informer, refOf: () => REF, clustersOf: () => [] };
    const changes = new AccountChanges(hosting, accounts);
    const namespaces = { exists: async () => false, remove: async () => true };
    const meter = { erase: async () => undefined };
    const parts = [hosting, accounts, {}, { sharedWith: () => [] }, namespaces, meter, quiet, changes];
    new AccountReconciler(...(parts as ConstructorParameters<typeof AccountReconciler>));
    const settle = async () => {
      for (let count = 0; count < 3; count++) await reconcile(DID);
    };
    return { changes, settle };
  }
  return { stored, gateway };
}

it.each([0, 1, 2, 3])(
  "keeps a deleted account's removal, suspension and quotas, although the gateway dies after %d writes",
  async (writes) => {
    const { stored, gateway } = deleting({ ...RESTRICTIONS, handle: 'tenant.example' });
    await expect(gateway(writes).settle()).rejects.toThrow('killed');
    expect([...stored.values()][0].spec).toMatchObject(RESTRICTIONS);
    await gateway().settle();
    expect([...stored.values()]).toEqual([
      { metadata: { ...REF, finalizers: [FINALIZER] }, spec: { did: DID, ...RESTRICTIONS } },
    ]);
  },
);

it.each([true, false])(
  'keeps admitted: %s for a deleted account that has no other restriction',
  async (admitted) => {
    const { stored, gateway } = deleting({ admitted });
    await gateway().settle();
    expect([...stored.values()]).toMatchObject([{ metadata: REF, spec: { did: DID, admitted } }]);
    expect(stored.get('a').metadata.deletionTimestamp).toBeUndefined();
  },
);

it('applies the saved restrictions to a sign-in that happens before the next leader starts', async () => {
  const { gateway } = deleting(RESTRICTIONS);
  await expect(gateway(2).settle()).rejects.toThrow('killed');
  expect((await gateway().changes.open(DID)).spec).toMatchObject(RESTRICTIONS);
});

it('leaves nothing of an account whose restrictions were lifted while it was being deleted', async () => {
  const { stored, gateway } = deleting(RESTRICTIONS);
  await expect(gateway(1).settle()).rejects.toThrow('killed');
  stored.get('a').spec = { did: DID };
  await gateway().settle();
  expect(stored.size).toBe(0);
});
