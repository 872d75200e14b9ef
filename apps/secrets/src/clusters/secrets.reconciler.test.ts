import { Clock } from '@ebbtide/clock';
import { expect, it } from '@jest/globals';
import { ESO, ESO_READY } from '../conditions';
import { Confinement, type ConfinementState } from '../eso/confinement';
import { SecretsReconciler } from './secrets.reconciler';

/** What one reconcile of a running cluster that wants ESO does to it, and the reason that it reports. */
async function reconciled(state: ConfinementState) {
  const cluster = {
    metadata: { namespace: 'home', name: 'a' },
    spec: { id: 'id', externalSecrets: 'on' },
    status: { instance: { id: 'instance' } },
  };
  const done: string[] = [];
  let reason: string | undefined;
  let reconcile!: (id: string) => Promise<unknown>;
  const apply = async (_kind: unknown, { status }: any) => {
    reason = status.conditions.find(({ type }: any) => type === ESO_READY).reason;
    return cluster;
  };
  const parts = [
    { esoBundle: 'crds.yaml' },
    {
      api: { apply },
      clusters: { observe: Object },
      cluster: () => cluster,
      controller: (spec: any) => void (reconcile = spec.reconcile),
    },
    { get: () => ({ instanceId: 'instance' }), inEach: () => undefined },
    { health: {} },
    { ensure: async () => undefined },
    { run: async () => (done.push('run'), { condition: ESO.ready }), halt: async () => done.push('halt') },
    { state },
    new Clock(),
  ];
  new SecretsReconciler(...(parts as unknown as ConstructorParameters<typeof SecretsReconciler>));
  await reconcile('id');
  return [reason, ...done];
}

it.each([
  ['confined', ['Ready', 'run']],
  ['unconfined', ['NetworkPolicyNotEnforced', 'halt']],
  ['unknown', ['NetworkPolicyUnknown']],
] as const)('runs ESO only where it is known to be confined: %s', async (state, expected) => {
  expect(await reconciled(state)).toEqual(expected);
});

it.each([{ runtime: 'process' }, { runtime: 'kubernetes', esoAllowUnconfined: true }])(
  'needs no NetworkPolicy with %j',
  (settings) => {
    expect(new Confinement({ esoBundle: 'crds.yaml', ...settings } as any, {} as any).state).toBe('confined');
  },
);
