import { expect } from '@jest/globals';
import { ANNOTATIONS } from '@ebbtide/sdk';
import { budget, pod, type TestCluster } from '../support/cluster';
import { ECHO_PORTS, ECHO_SERVER, ingress, ingressPortsOf, path, untilUrl, visit } from '../support/ingress';
import { lane, topic } from '../support/lanes';
import { nodeDeployment, service } from '../support/node-pods';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import { ask, untilAddress } from '../network/two-tiers';
import { wakesOf } from './hibernation-support';

/** Longer than the stack holds a connection. */
const WAKE_LIMIT_MS = 150_000;

export function hibernationScenarios(stack: Stack) {
  const it = lane(stack, 'idle');
  const ports = ingressPortsOf(stack);
  let url: string;
  let addresses: Record<'open' | 'fenced', { host: string; port: number }>;
  const untilHibernated = async (cluster: TestCluster) => {
    await cluster.untilAsleep();
    expect((await cluster.status()).hibernation).toBeDefined();
    expect(await cluster.guests()).toEqual([]);
  };
  const hibernate = async (cluster: TestCluster) => {
    await stack.api.sleepCluster(cluster.name);
    await untilHibernated(cluster);
  };

  topic('hibernation', () => {
    it('is suggested where it would save money, and is refused while a bare pod runs', async (cluster) => {
      await cluster.apply(
        nodeDeployment('web', 1, ECHO_SERVER),
        budget('web', 'web'),
        service('web', 'web', ECHO_PORTS),
        service('open', 'web', [ECHO_PORTS[0]!], { type: 'LoadBalancer' }),
        service('fenced', 'web', [ECHO_PORTS[0]!], {
          type: 'LoadBalancer',
          loadBalancerSourceRanges: ['192.0.2.0/24'],
        }),
        ingress('web', [path('/app', 'web'), path('/slow', 'web')], {
          annotations: { [ANNOTATIONS.noWakePaths]: '/app/health' },
        }),
        pod('errand'),
      );
      url = await untilUrl(cluster, 'web');
      addresses = {
        open: await untilAddress(cluster, 'open'),
        fenced: await untilAddress(cluster, 'fenced'),
      };
      expect((await visit(ports, `${url}/app/health`)).status).toBe(200);
      await expect(stack.api.sleepCluster(cluster.name)).rejects.toThrow('No controller would');
      const explained = async () => (await stack.api.explain(cluster.name)).hibernation;
      expect(await explained()).toEqual({
        state: 'off',
        use: expect.arrayContaining([expect.stringContaining('default/errand')]),
      });
      await cluster.kubectl('delete', 'pod/errand');
      await eventually(async () => expect((await explained())?.suggestion).toContain('--idle-after'));
    });

    it('stops the pods despite a disruption budget, and starts no successor', async (cluster) => {
      const { length } = await cluster.claims();
      await stack.api.updateCluster(cluster.name, { idleAfter: '2s' });
      await untilHibernated(cluster);
      expect(await cluster.claims()).toHaveLength(length);
      await stack.api.updateCluster(cluster.name, { idleAfter: '1h' });
    });

    it('is not ended by an unknown host or path, an uptime check, a client outside the ranges, or `ebb urls`', async (cluster) => {
      expect((await visit(ports, 'http://unknown.apps.localhost/app')).status).toBe(404);
      expect((await visit(ports, `${url}/other`)).status).toBe(404);
      expect(await visit(ports, `${url}/app/health`)).toMatchObject({
        status: 503,
        body: expect.stringContaining('hibernating'),
      });
      await expect(ask(addresses.fenced)).rejects.toThrow(/ECONNRESET|hang up/);
      expect(await stack.api.listUrls(cluster.name)).toHaveLength(3);
      expect((await stack.api.explain(cluster.name)).hibernation?.state).toBe('hibernating');
      expect(await cluster.status()).toMatchObject({ reason: 'asleep' });
      expect(await wakesOf(cluster)).toEqual([]);
    });

    it('is ended once by a thousand requests, which are all answered, with no workload edited', async (cluster) => {
      const rented = await cluster.rentedFor(async () => {
        const plain = `http://${new URL(url).hostname}/app/secret-token`;
        const answers = await Promise.all(Array.from({ length: 1_000 }, () => visit(ports, plain)));
        expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
      });
      expect(rented).toHaveLength(1);
      expect((await cluster.lastClaim()).spec.reason).toContain('before it hibernated');
      expect(await wakesOf(cluster)).toEqual([
        {
          at: expect.any(String),
          cause: 'Ingress',
          detail: 'A request for /app/... to Ingress default/web from 127.0.0.1.',
        },
      ]);
      expect((await cluster.get('deployment', 'web')).metadata.generation).toBe(1);
    });

    it('answers the request in flight, and one that races with it', async (cluster) => {
      const slow = visit(ports, `${url}/slow`);
      await visit(ports, `${url}/app`);
      await stack.api.sleepCluster(cluster.name);
      await cluster.untilClaim({ phase: expect.stringMatching(/Draining|Released/) });
      expect((await visit(ports, `${url}/app`)).status).toBe(200);
      expect((await slow).status).toBe(200);
    });

    it('is ended by a connection to a load balancer', async (cluster) => {
      await hibernate(cluster);
      expect(JSON.parse(await ask(addresses.open, {}, WAKE_LIMIT_MS))).toMatchObject({ url: '/' });
      expect((await wakesOf(cluster))[0]).toMatchObject({ cause: 'LoadBalancer' });
    });

    it('is not ended by traffic over the cap or while the cluster is off, but is by kubectl', async (cluster) => {
      await stack.api.updateCluster(cluster.name, { maxWakesPerDay: 1 });
      await hibernate(cluster);
      const before = await wakesOf(cluster);
      const capped = await visit(ports, `${url}/app`);
      expect([capped.status, Number(capped.headers['retry-after']) > 0]).toEqual([503, true]);
      await expect(ask(addresses.open)).rejects.toThrow(/ECONNRESET|hang up/);
      expect(await wakesOf(cluster)).toEqual(before);

      await cluster.kubectl('get', 'namespaces');
      expect((await wakesOf(cluster))[0]).toMatchObject({ cause: 'KubernetesAPI' });
      await cluster.untilClaim({ phase: 'Running' });
      expect((await visit(ports, `${url}/app`)).status).toBe(200);
      await stack.api.updateCluster(cluster.name, { running: false });
      expect(await visit(ports, `${url}/app`)).toMatchObject({
        status: 503,
        body: 'This application is switched off.\n',
      });
    });
  });
}
