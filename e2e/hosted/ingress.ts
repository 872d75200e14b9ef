import { expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import type { Hosted } from '../support/hosted';
import { ECHO_PORTS, ECHO_SERVER, ingress, path, untilUrl, visit } from '../support/ingress';
import { nodeDeployment, service } from '../support/node-pods';
import { eventually } from '../support/shell';

/** Each has a connection of its own, so it is all but certain that both gateway replicas get some. */
const REQUESTS = 30;

export function ingressScenarios(hosted: Hosted) {
  it('is served, and wakes its cluster once although a gateway replica dies during the wake', async () => {
    const cluster = await TestCluster.create(hosted, 'shop');
    try {
      await cluster.apply(
        nodeDeployment('web', 1, ECHO_SERVER),
        service('web', 'web', ECHO_PORTS),
        ingress('web', [path('/', 'web')]),
      );
      const url = await untilUrl(cluster, 'web');
      expect(new URL(url).port).toBe(String(hosted.ingressPorts.https));
      const ask = async (at = url) => (await visit(hosted.ingressPorts, at)).status;
      await eventually(async () => expect(await ask()).toBe(200), 180_000);
      expect(await ask(`http://${new URL(url).hostname}`)).toBe(200);

      await hosted.api.sleepCluster(cluster.name);
      await cluster.untilAsleep();
      expect(await cluster.guests()).toEqual([]);

      const [doomed] = await hosted.pods('gateway');
      const rented = await cluster.rentedFor(async () => {
        const answers = Array.from({ length: REQUESTS }, () => ask().catch(({ code }) => code));
        await cluster.untilStatus({ wakes: [{ cause: 'Ingress' }] });
        await hosted.crashService(doomed.metadata.name);
        // The connections that the dead replica held are closed, and the other replica answers its own.
        expect(new Set(await Promise.all(answers))).toEqual(new Set(['ECONNRESET', 200]));
      });
      expect(rented).toHaveLength(1);

      // Only one of the replicas has the node's tunnel.
      await hosted.untilAllReady('gateway', 2);
      for (let count = 0; count < REQUESTS; count++) expect(await ask()).toBe(200);
      expect((await cluster.status()).wakes).toHaveLength(1);
      expect((await cluster.get('deployment', 'web')).metadata.generation).toBe(1);
    } finally {
      await cluster.delete();
    }
  });
}
