import { expect, it } from '@jest/globals';
import { AccountNamespaces } from './account-namespaces';

const named = (kind: string, name: string) => ({ apiVersion: 'v1', kind, metadata: { name } });
const homeManifest = [
  named('RoleBinding', 'ebbtide-control-plane'),
  named('RoleBinding', 'ebbtide-gateway'),
  named('NetworkPolicy', 'confine'),
];

/** A hosting cluster that refuses the object with this name. */
function namespacesRefusing(refused?: string) {
  const applied: string[] = [];
  const api = {
    call: async () => ({
      resources: homeManifest.map(({ kind }) => ({ kind, name: kind, namespaced: true })),
    }),
    apply: async (_: unknown, { metadata }: any) => {
      if (metadata.name === refused) throw new Error('refused');
      applied.push(metadata.name);
    },
  };
  const hosting = { api, clock: { now: () => 0 } };
  return { applied, namespaces: new AccountNamespaces({ homeManifest } as never, hosting as never) };
}

it("gives the control-plane service its rights in a namespace only after all of the manifest's other objects", async () => {
  const failing = namespacesRefusing('confine');
  await expect(failing.namespaces.ensureManifest('ebb-a')).rejects.toThrow('refused');
  expect(failing.applied).toEqual(['ebbtide-gateway']);

  const working = namespacesRefusing();
  await working.namespaces.ensureManifest('ebb-a');
  expect(working.applied).toEqual(['ebbtide-gateway', 'confine', 'ebbtide-control-plane']);
});
