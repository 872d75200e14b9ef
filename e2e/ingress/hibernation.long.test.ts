import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, expect } from '@jest/globals';
import { ANNOTATIONS, homeNamespace, isLive, SCRATCH } from '@ebbtide/sdk';
import { deployment, pod, TestCluster } from '../support/cluster';
import { ECHO_PORTS, ECHO_SERVER, ingress, ingressPortsOf, path, untilUrl, visit } from '../support/ingress';
import { inTurn, lane, topic } from '../support/lanes';
import { nodeDeployment, service } from '../support/node-pods';
import { associate } from '../support/oauth';
import { Person, takeVouchesBack } from '../support/people';
import { PodHistory } from '../support/pod-history';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';
import { mounting, pvc } from '../support/volumes';
import { BROWSER, hibernate, Site, SLOW_TO_STOP, untilHibernated, wakesOf } from './hibernation-support';

const stack = await Stack.open();
const { api } = stack;
const jobSpec = (script: string) => ({
  template: { spec: pod('job', { script, spec: { restartPolicy: 'Never' } }).spec },
});

afterAll(() => takeVouchesBack(stack));

// These run side by side.
describe('hibernation', () => {
  topic('on two nodes', () => {
    const it = lane(stack, 'ordered');
    let site: Site;

    it('stops the pod with a volume only after the other has ended', async (cluster) => {
      const apart = { labelSelector: { matchLabels: { app: 'db' } }, topologyKey: 'kubernetes.io/hostname' };
      const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
      await cluster.apply(pvc('data'), deployment('db', 1, mounting(['data'])));
      site = await Site.deploy(cluster, { script: SLOW_TO_STOP, spec: { affinity } });
      await site.expectHello();
      await eventually(() => cluster.kubectl('exec', 'deployment/db', '--', 'touch', '/data/kept'));

      const history = await PodHistory.of(cluster);
      await api.sleepCluster(cluster.name);
      await eventually(() => expect(history.firstDeletion('db').pod).toBeDefined()).finally(() =>
        history.stop(),
      );
      const { moment, pod: db } = history.firstDeletion('db');
      const running = history.of('web')[moment]!.filter(({ status }) => status?.phase === 'Running');
      expect(running).toEqual([]);
      expect(db!.spec!.nodeName).not.toBe(history.firstDeletion('web').pod!.spec!.nodeName);
      await untilHibernated(cluster);
      expect((await cluster.status()).hibernation?.nodes).toHaveLength(2);
    });

    it('rents no more nodes at a wake than --max-nodes allows now', async (cluster) => {
      await api.updateCluster(cluster.name, { maxNodes: 1 });
      const rented = await cluster.rentedFor(async () => {
        await cluster.kubectl('get', 'namespaces');
        await eventually(async () =>
          expect((await api.explain(cluster.name)).pods).toMatchObject([
            { reason: expect.stringMatching(/max-nodes/) },
          ]),
        );
      });
      expect(rented).toHaveLength(1);
      await eventually(async () =>
        expect((await cluster.get('pods', '--field-selector=status.phase=Running')).items).toHaveLength(1),
      );
      await hibernate(cluster);
    });

    it('rents nothing beyond the budget, and serves the first request after it was raised', async (cluster) => {
      await api.updateCluster(cluster.name, { maxNodes: 2, maxPricePerHour: 1 });
      expect(await cluster.rentedFor(() => site.expectUnavailable("can't be started now"))).toEqual([]);
      await hibernate(cluster);
      await api.updateCluster(cluster.name, { maxPricePerHour: 100 });
      await site.expectHello();
    });
  });

  topic('with work in the cluster', () => {
    const it = lane(stack, 'working');

    it('is prevented by a Job, a do-not-disrupt pod and a scratch volume, each with its reason', async (cluster) => {
      const pinned = deployment('pinned', 1);
      Object.assign(pinned.spec.template.metadata, { annotations: { [ANNOTATIONS.doNotDisrupt]: 'true' } });
      await cluster.apply(
        { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'batch' }, spec: jobSpec('') },
        pinned,
        pvc('cache', '64Mi', { storageClassName: SCRATCH.storageClass }),
        deployment('cached', 1, mounting(['cache'])),
      );
      await (await Site.deploy(cluster)).expectHello();
      await api.updateCluster(cluster.name, { idleAfter: '1s' });
      const reasons = Object.entries({
        'job/batch': /Job default\/batch has not finished/,
        'deployment/pinned': /default\/pinned-\S+ is annotated ebbtide.dev\/do-not-disrupt/,
        'deployment/cached': /PersistentVolumeClaim cache, whose data would be lost/,
      });
      for (const [workload, reason] of reasons) {
        await eventually(async () =>
          expect((await api.explain(cluster.name)).hibernation?.use.join()).toMatch(reason),
        );
        await expect(api.sleepCluster(cluster.name)).rejects.toThrow(reason);
        // By now, only the pods hold it back.
        await eventually(async () =>
          expect(Date.now()).toBeGreaterThan(Date.parse((await cluster.status()).usedUntil!) + 2_000),
        );
        expect(await cluster.status()).not.toHaveProperty('hibernation');
        await cluster.kubectl('delete', workload, '--wait=false');
      }
      await untilHibernated(cluster);
      expect(await wakesOf(cluster)).toEqual([]);
    });

    it('is ended by a CronJob, for the whole application', async (cluster) => {
      await api.updateCluster(cluster.name, { idleAfter: '1h' });
      await cluster.kubectl('get', 'namespaces');
      const schedule = `${new Date(Date.now() + 110_000).getUTCMinutes()} * * * *`;
      await cluster.apply({
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name: 'hourly' },
        spec: { schedule, jobTemplate: { spec: jobSpec('exit 0') } },
      });
      await hibernate(cluster);
      // kubectl is not used until then, since it would wake the cluster itself.
      await eventually(async () => {
        expect((await wakesOf(cluster))[0]).toMatchObject({ cause: 'CronJob' });
        expect((await cluster.lastClaim()).status.phase).toBe('Running');
      }, 180_000);
      await eventually(async () =>
        expect((await cluster.get('jobs')).items).toMatchObject([{ status: { succeeded: 1 } }]),
      );
      await cluster.kubectl('wait', '--for=condition=Available', 'deployment/web');
    });
  });

  topic('with a pod that never becomes Ready', () => {
    const it = lane(stack, 'unready');

    it('gives a browser a page and other clients 503, and rents one node', async (cluster) => {
      const readinessProbe = { tcpSocket: { port: 1 } };
      const site = await Site.deploy(cluster, { container: { readinessProbe } });
      await eventually(
        async () => expect((await cluster.get('pods')).items[0].status.phase).toBe('Running'),
        180_000,
      );
      await api.updateCluster(cluster.name, { idleAfter: '5s' });
      await untilHibernated(cluster);
      const rented = await cluster.rentedFor(async () => {
        const held = site.expectUnavailable('did not become ready in time');
        const first = await Promise.race([held, site.visit(BROWSER)]);
        expect(first).toMatchObject({ status: 503, body: expect.stringContaining('http-equiv="refresh"') });
        await held;
        await untilHibernated(cluster);
      });
      expect([rented.length, (await wakesOf(cluster)).length]).toEqual([1, 1]);
    });
  });

  topic("of another account's cluster", () => {
    let owner: Person;
    let site: Site;
    const it = inTurn(async () => {
      owner = await Person.signedIn(stack, 'sleeper');
      const asOwner: Stack = Object.create(stack, { env: { value: owner.env }, api: { value: owner.api } });
      Object.assign(owner.env, { EBB_CA_FILE: stack.env['EBB_CA_FILE'] });
      const cluster = await TestCluster.create(asOwner, 'theirs');
      site = await Site.deploy(cluster);
      return cluster;
    });
    const setQuotas = async (quotas: Record<string, number | null>) => {
      await api.updateAccount(owner.did, { quotas });
      const set = Object.fromEntries(Object.entries(quotas).filter(([, value]) => value !== null));
      await eventually(async () => expect((await owner.api.getAccount()).quotas).toMatchObject(set));
    };
    afterAll(() => owner?.ebb('account', 'delete', '--wait'));

    // Bidders ignore an account that is not associated with the operator.
    it('answers 503 if no bidder answers, and asks the market ever less often', async (cluster) => {
      await hibernate(cluster);
      await site.expectUnavailable('did not become ready in time');
      const claims = await cluster.claims();
      expect(claims.filter(({ status }) => status.winner)).toEqual([]);
      const declined = claims.filter(({ status }) => status.phase === 'Declined');
      expect(declined.length).toBeGreaterThan(0);
      expect(declined.length).toBeLessThanOrEqual(9);
      expect(await wakesOf(cluster)).toHaveLength(1);
    });

    it('starts nothing beyond the quota of awake clusters, and rents nothing beyond that of nodes', async (cluster) => {
      await associate(owner, stack.folder.data('pds'));
      // This ends the back-off.
      await hibernate(cluster);
      await cluster.forgetClaims();
      await site.expectHello();
      await hibernate(cluster);
      expect((await cluster.status()).hibernation?.nodes).toHaveLength(1);
      const rented = await cluster.rentedFor(async () => {
        await setQuotas({ awakeClusters: 0 });
        await site.expectUnavailable("can't be started now");
        expect([(await cluster.status()).reason, await cluster.programs()]).toEqual(['quota', []]);

        await setQuotas({ awakeClusters: null, nodes: 0 });
        await eventually(async () =>
          expect(await owner.ebb('explain', cluster.name)).toContain('quota for nodes is 0'),
        );
        expect((await site.visit(BROWSER)).status).toBe(503);
      });
      expect(rented).toEqual([]);
    });

    it('is not ended while its owner is suspended', async (cluster) => {
      await hibernate(cluster);
      await setQuotas({ nodes: null });
      const stored = async () =>
        (await stack.hostingJson('clusters', '-n', homeNamespace(owner.did))).items[0].status;
      const { wakes, hibernation } = await stored();
      await api.updateAccount(owner.did, { suspended: true });
      try {
        await eventually(async () => expect((await stored()).reason).toBe('off'));
        await site.expectUnavailable('switched off');
        expect(await stored()).toMatchObject({ reason: 'off', wakes, hibernation });
        expect((await stored()).hibernation.wokenAt).toBeUndefined();
        expect((await cluster.hosted('nodeclaims')).filter(isLive)).toEqual([]);
      } finally {
        await api.updateAccount(owner.did, { suspended: false });
        await eventually(() => owner.api.listClusters());
      }
    });
  });

  topic("a node's expiry", () => {
    const it = lane(stack, 'expiring', '--node-lifetime', '3m');

    it('drops no request', async (cluster) => {
      const ports = ingressPortsOf(stack);
      await cluster.apply(
        nodeDeployment('web', 1, ECHO_SERVER),
        service('web', 'web', ECHO_PORTS),
        ingress('web', [path('/', 'web')]),
      );
      const url = await untilUrl(cluster, 'web');
      const pods = new Set<string>();
      let isOver = false;
      const keepAsking = async (target: string) => {
        while (!isOver) {
          const { status, body } = await visit(ports, url + target, { method: 'POST', body: 'order' });
          expect({ status, body }).toMatchObject({ status: 200 });
          pods.add(JSON.parse(body).pod);
          await sleep(100);
        }
      };
      const replaced = eventually(async () => {
        expect((await cluster.claims())[0]!.status).toMatchObject({
          teardown: 'Done',
          drain: { mode: 'Evict' },
        });
      }, 240_000);
      const stop = () => (isOver = true);
      await Promise.all([replaced.finally(stop), keepAsking('/'), keepAsking('/slow')]).finally(stop);
      expect(pods.size).toBe(2);
    });
  });
});
