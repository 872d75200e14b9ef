import { expect } from '@jest/globals';
import { pod, refusing } from '../support/cluster';
import { remainsOf } from '../support/control-plane';
import type { Installation } from '../support/installation';
import { lane, topic } from '../support/lanes';
import { eventually } from '../support/shell';
export function lifeCycleScenarios(stack: Installation) {
  topic('the life cycle', () => {
    const it = lane(stack, 'life', '--hold', '0', '--sleep-after', 'never');

    it('stays short of Ready while the tenant blocks a revocation or the bootstrap, and still rents', async (cluster) => {
      expect((await cluster.get('clusterroles')).items.map(({ metadata }: any) => metadata.name)).toContain(
        'ebbtide:view-nodes',
      );
      await stack.api.kubeconfig(cluster.name, { name: 'leaver' });
      const rule = { operations: ['CREATE', 'DELETE'], resources: ['serviceaccounts'] };
      await eventually(async () =>
        expect(await cluster.kubectl('get', 'serviceaccounts', '-n', 'kube-system')).toContain(
          'grant-leaver',
        ),
      );
      await cluster.apply(
        ...refusing('no-accounts', rule, { expression: 'false', message: 'Blocked by the tenant.' }),
      );
      await eventually(() =>
        expect(cluster.kubectl('create', 'serviceaccount', 'probe', '--dry-run=server')).rejects.toThrow(
          'Blocked',
        ),
      );

      await stack.api.revokeGrant(cluster.name, 'leaver');
      await cluster.untilCondition('RevocationSettled', {
        status: 'False',
        reason: 'ServiceAccountNotErased',
      });
      await stack.api.kubeconfig(cluster.name, { name: 'comer' });
      await cluster.untilCondition('TenantBootstrapped', {
        status: 'False',
        message: expect.stringContaining('Blocked'),
      });
      await cluster.apply(pod('mender'));
      await cluster.untilReady('mender');
      expect(await cluster.status()).toMatchObject({ phase: 'Initializing' });

      await cluster.kubectl('delete', 'validatingadmissionpolicybinding', 'no-accounts');
      await cluster.untilStatus({ phase: 'Ready' });
      await cluster.untilCondition('RevocationSettled', { status: 'True', reason: 'ServiceAccountErased' });
    });

    it('restarts a program that crashes, and keeps its end in the status', async (cluster) => {
      const scheduler = async () =>
        (await cluster.programs()).find(({ program }) => program === 'kube-scheduler')!.run;
      const killed = await scheduler();
      const how = await stack.crash(cluster.id, 'kube-scheduler');
      await cluster.untilStatus({
        lastFailure: { message: expect.stringContaining(`kube-scheduler ${how}`) },
      });
      await eventually(async () => expect(await scheduler()).not.toBe(killed));
    });

    it('gives back its node and stops when it is switched off, and leaves nothing when it is deleted', async (cluster) => {
      await stack.ebb('cluster', 'down', cluster.name, '--wait');
      expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Released', teardown: 'Done' } }]);
      await cluster.untilStopped();
      expect(await remainsOf(cluster)).toContain('audit');
      await cluster.delete();
      await eventually(async () => expect(await remainsOf(cluster)).toEqual([]));
    });
  });
}
