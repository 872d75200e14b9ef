import { expect } from '@jest/globals';
import { ANNOTATIONS, isHeld } from '@ebbtide/sdk';
import { deployment } from '../support/cluster';
import type { Installation } from '../support/installation';
import { lane, topic } from '../support/lanes';
import { service } from '../support/node-pods';
import { eventually } from '../support/shell';
import { conversionAndAggregation, webhookThatMatchesEverything } from './extensions';
import { LOAD_BALANCERS, networkPolicy, podsOf } from './policies';
import { ask, podOf, twoTiers, untilBothTiersAnswer } from './two-tiers';

const claim = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name: 'data', labels: { kept: 'yes' } },
  spec: {
    storageClassName: 'data-ends-with-node',
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1Gi' } },
  },
};

/** What ordinary applications need of a cluster, in either runtime. */
export function applicationScenarios(installation: Installation) {
  const it = lane(installation, 'applications', '--hold', '10s');
  topic('applications', () => {
    it(
      'a webhook that fails closed stops neither the first node nor its own pod, and then rejects an object',
      webhookThatMatchesEverything,
    );

    it('a conversion webhook and an aggregated API are reached', conversionAndAggregation);

    it('two tiers on two nodes answer through a load balancer, with DNS from the first pod on', async (cluster) => {
      await cluster.apply(
        ...twoTiers('kubernetes.io/hostname'),
        service('each', 'back', [{ port: 8080 }], { clusterIP: 'None' }),
        service('alias', 'back', [], {
          type: 'ExternalName',
          externalName: 'back.default.svc.cluster.local',
        }),
      );
      await untilBothTiersAnswer(cluster);
      const [front, back] = [await podOf(cluster, 'front'), await podOf(cluster, 'back')];
      expect(front.spec.nodeName).not.toBe(back.spec.nodeName);
      const inFront = (script: string) =>
        cluster.kubectl('exec', front.metadata.name, '--', 'sh', '-ec', script);
      expect(await cluster.kubectl('exec', back.metadata.name, '--', 'cat', '/tmp/first')).toContain(
        'Address: 10.96.0.1\n',
      );
      expect(await inFront('nslookup -type=a each.default.svc.cluster.local')).toContain(
        `Address: ${back.status.podIP}\n`,
      );
      expect(await inFront('wget -qO- http://each:8080; wget -qO- http://alias')).toBe('backback');
      expect(await inFront('nslookup -type=a back.default.svc.cluster.local kube-dns.kube-system')).toContain(
        'Address: 10.96.',
      );
    });

    if (installation.runtime === 'kubernetes')
      it('they answer when two replicas of the gateway hold their nodes', async (cluster) => {
        const held = async () => (await cluster.claims()).filter(isHeld).map(({ metadata }) => metadata);
        const holders = async () =>
          (await held()).map(({ annotations }) => annotations![ANNOTATIONS.bulkTunnel]!);
        // A replica closes its tunnel when its record as the holder is overwritten, and the node then dials either
        // replica.
        for (let round = 0; round < 20 && new Set(await holders()).size === 1; round++) {
          const [{ namespace, name }] = (await held()) as [any];
          await installation.hosting(
            'annotate',
            'nodeclaim',
            '-n',
            namespace,
            name,
            '--overwrite',
            `${ANNOTATIONS.bulkTunnel}=https://nobody.invalid`,
          );
          await eventually(async () => expect((await holders()).join()).not.toContain('nobody'));
        }
        expect(new Set(await holders()).size).toBe(2);
        const address = await untilBothTiersAnswer(cluster);
        for (let count = 0; count < 10; count++) expect(await ask(address)).toBe('front+back');
      });

    it('NetworkPolicies close the tiers, and open them to each other and to the load balancer', async (cluster) => {
      const address = await untilBothTiersAnswer(cluster);
      const fromFront = () =>
        cluster.kubectl('exec', 'deployment/front', '--', 'timeout', '2', 'wget', '-qO-', 'http://back');
      expect(await fromFront()).toBe('back');
      await cluster.apply(networkPolicy('closed', {}, { ingress: [] }));
      await eventually(() => expect(fromFront()).rejects.toThrow('exit code'));
      await cluster.apply(
        networkPolicy('back', { app: 'back' }, { ingress: [{ from: [podsOf('front')] }] }),
        networkPolicy('front', { app: 'front' }, { ingress: [{ from: [LOAD_BALANCERS] }] }),
      );
      await eventually(async () => expect(await ask(address)).toBe('front+back'));
      await cluster.kubectl('delete', 'networkpolicies', '--all');
    });

    it('kubectl top shows nodes and pods, and an autoscaler follows their CPU', async (cluster) => {
      await cluster.apply(
        deployment('warm', 1, { cpu: '1m', script: 'while usleep 50000; do /bin/true; done &' }),
        {
          apiVersion: 'autoscaling/v1',
          kind: 'HorizontalPodAutoscaler',
          metadata: { name: 'warm' },
          spec: {
            scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'warm' },
            maxReplicas: 2,
            targetCPUUtilizationPercentage: 1,
          },
        },
      );
      await eventually(async () => {
        expect(
          (await cluster.kubectl('top', 'nodes')).match(/^applications-node\d+\s+\d+m\s+\d+%\s+[1-9]\d*Mi/gm),
        ).toHaveLength(2);
        expect(await cluster.kubectl('top', 'pods', '-l', 'app=warm', '--no-headers')).toMatch(
          /^warm-\S+\s+[1-9]\d*m\s+\d+Mi/,
        );
      });
      await eventually(
        async () => expect((await cluster.get('deployment', 'warm')).spec.replicas).toBe(2),
        120_000,
      );
      await cluster.kubectl('delete', 'hpa/warm', 'deployment/warm');
    });

    it('a deleted load balancer releases its address, and nothing of ours keeps a node', async (cluster) => {
      const address = await untilBothTiersAnswer(cluster);
      await cluster.kubectl('delete', 'service/front', 'deployment/front', 'deployment/back');
      await eventually(async () => expect(await cluster.hosted('loadbalancers')).toEqual([]));
      await expect(ask(address)).rejects.toThrow('ECONNREFUSED');
      await cluster.untilNoNodes();
    });
  });

  const withVolume = lane(installation, 'volumes', '--hold', '0');
  topic('scratch volumes', () => {
    withVolume('keep their data while the node lasts, and start empty on the next', async (cluster) => {
      const writer = deployment('app', 1, {
        script: 'echo start >> /data/starts',
        spec: {
          securityContext: { runAsUser: 1000 },
          volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
        },
        container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
      });
      const untilStarts = (expected: string) =>
        eventually(
          async () =>
            expect(await cluster.kubectl('exec', 'deployment/app', '--', 'cat', '/data/starts')).toBe(
              expected,
            ),
          180_000,
        );
      const events = () => cluster.kubectl('events', '--for=pvc/data');
      await cluster.apply(claim, writer);
      await untilStarts('start\n');
      const first = await cluster.get('pvc', 'data');
      expect(first).toMatchObject({
        spec: { storageClassName: 'data-ends-with-node' },
        status: { phase: 'Bound' },
      });
      expect(await events()).toContain('Its data is lost when that node goes away');
      expect(await installation.api.listVolumes(cluster.name)).toMatchObject([
        { claim: 'data', dataEndsWithNode: true },
      ]);
      await cluster.kubectl('delete', 'pods', '-l', 'app=app');
      await untilStarts('start\nstart\n');
      await eventually(async () =>
        expect(await installation.ebb('explain', cluster.name)).toContain(
          'uses the PersistentVolumeClaim data',
        ),
      );

      await cluster.kubectl('delete', 'node', 'volumes-node1');
      await untilStarts('start\n');
      const { items: volumes } = await cluster.get('pv');
      expect(await cluster.get('pvc', 'data')).toMatchObject({
        metadata: { labels: { kept: 'yes' } },
        spec: { volumeName: volumes[0].metadata.name },
      });
      expect(volumes).toMatchObject([{ metadata: { annotations: { 'ebbtide.dev/node': 'volumes-node2' } } }]);
      expect(await events()).toContain('data was lost with the node volumes-node1');

      await cluster.kubectl('delete', 'deployment/app', 'pvc/data');
      await eventually(async () => expect((await cluster.get('pv')).items).toEqual([]));
    });
  });
}
