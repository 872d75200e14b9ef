import type { Reconcile } from '@ebbtide/controller-kit';
import { expect, it } from '@jest/globals';
import { AccountNamespaces } from '../accounts/account-namespaces';
import { NamespaceReconciler } from './namespace.reconciler';

/** A hosting cluster with a running control plane in the namespace `broken`, to which nothing can be applied. */
function installation(broken: object | undefined) {
  const done: string[] = [];
  let reconcile!: Reconcile;
  const api = {
    call: async () => ({ resources: [{ kind: 'NetworkPolicy', name: 'networkpolicies', namespaced: true }] }),
    apply: async (_: unknown, { metadata }: any) => {
      if (metadata.namespace === 'broken') throw new Error('refused');
      done.push(metadata.namespace);
    },
    create: async ({ kind }: { kind: string }) => void done.push(kind),
    get: async () => broken,
    list: async () => ({ items: [{ metadata: { name: 'empty' } }] }),
  };
  const clusters = Object.entries({ asleep: undefined, broken: {}, running: {} }).map(
    ([namespace, instance]) => ({
      metadata: { namespace },
      status: { instance },
    }),
  );
  const hosting = {
    api,
    clock: { now: () => 0 },
    clusters: { list: () => clusters },
    manages: () => true,
    leadership: { controller: (spec: { reconcile: Reconcile }) => (reconcile = spec.reconcile) },
  } as never;
  const settings = {
    homeManifest: [{ apiVersion: 'v1', kind: 'NetworkPolicy', metadata: { name: 'a' } }],
  } as never;
  new NamespaceReconciler(settings, hosting, new AccountNamespaces(settings, hosting));
  return { done, reconcile };
}

it('creates the Lease after the namespaces of running control planes, and retries one that fails', async () => {
  const { done, reconcile } = installation({ metadata: {} });
  await expect(reconcile('*')).rejects.toThrow('refused');
  expect(done).toEqual(['running', 'Lease', 'asleep', 'empty']);
  await expect(reconcile('broken')).rejects.toThrow('refused');
});

it.each([
  ['is gone', undefined],
  ['is being deleted', { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } }],
])('does not retry a namespace that %s', async (_, namespace) => {
  const { done, reconcile } = installation(namespace);
  await expect(reconcile('broken')).resolves.toBeUndefined();
  await expect(reconcile('*')).resolves.toBeUndefined();
  expect(done).toEqual(['running', 'Lease', 'asleep', 'empty']);
});
