import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import type { Hosted } from '../support/hosted';
import { lane, topic } from '../support/lanes';
import {
  CommitRecorder,
  expectAllCommits,
  nodeOfDatabase,
  POSTGRES,
  untilMovedFrom,
} from '../support/postgres';
import { postgresImage } from '../support/postgres-image';
import { eventually } from '../support/shell';

export function volumeScenarios(hosted: Hosted) {
  topic('durable volumes', () => {
    const it = lane(hosted, 'postgres', '--hold', '0');
    /** A guest reaches no registry. Only this cluster's guests get the image, since importing it takes seconds. */
    const loadImage = (uid: string) =>
      eventually(() =>
        hosted.inBidder(
          `${onGuest(uid)} set -- /proc/$pid/root/var/cache/provider/sha256/*/bin/ctr; $1 --address /proc/$pid/root/run/containerd/containerd.sock --namespace k8s.io images import /guests/.postgres.tar`,
        ),
      );
    /** Leaves in `$launcher` the process that is the guest of a claim, and in `$pid` its process 1. */
    const onGuest = (uid: string) =>
      `set -e; guest=$(grep -l ${uid} /guests/*/guest.json); read launcher _ <\${guest%/*}/init.pid; read pid _ </proc/$launcher/task/$launcher/children || true;`;
    let acknowledged: number[];

    it('keep every commit that PostgreSQL acknowledged when its guest is killed', async (cluster) => {
      await hosted.inBidder('cat > /guests/.postgres.tar', readFileSync((await postgresImage()).archive));
      const supply = async (count: number) => {
        const claims = await eventually(async () => {
          const all = await cluster.claims();
          expect(
            all.filter(({ status }) => status.steps?.some(({ step }) => step === 'joined')),
          ).toHaveLength(count);
          return all;
        }, 280_000);
        await loadImage(claims.at(-1)!.metadata.uid);
        return claims.at(-1)!;
      };
      await cluster.apply(POSTGRES);
      const first = await supply(1);
      const client = new CommitRecorder(cluster);
      try {
        await client.untilMore();
        expect(await hosted.podsOf(cluster.id, 'volume-server')).toMatchObject([
          { spec: { automountServiceAccountToken: false, securityContext: { runAsNonRoot: true } } },
        ]);
        const node = await nodeOfDatabase(cluster);
        await hosted.inBidder(`${onGuest(first.metadata.uid)} kill -9 $launcher`);
        await supply(2);
        await untilMovedFrom(cluster, node);
        await client.untilMore();
      } finally {
        await client.stop();
      }
      ({ acknowledged } = client);
      await expectAllCommits(cluster, acknowledged);
    });

    it("go on when their server's pod is deleted, and are backed up into the archive", async (cluster) => {
      const [{ metadata }] = await hosted.podsOf(cluster.id, 'volume-server');
      await hosted.home('delete', 'pod', metadata.name);
      const client = new CommitRecorder(cluster, 1_000_000);
      await client.untilMore().finally(() => client.stop());
      await expectAllCommits(cluster, [...acknowledged, ...client.acknowledged]);
      expect((await cluster.get('pod', 'db-0')).status.containerStatuses[0].restartCount).toBe(0);
      const every = (time: string) =>
        hosted.home(
          'patch',
          'clusters.ebbtide.dev',
          cluster.name,
          '--type=merge',
          '-p',
          `{"spec":{"backups":{"every":"${time}"}}}`,
        );
      await every('1m');
      await cluster.untilCondition('BackedUp', { status: 'True' });
      await every('0');
    });

    it('have no pod while they are detached, are put back from the archive, and go with their cluster', async (cluster) => {
      const disks = () =>
        hosted.home(
          'get',
          'pvc',
          '-l',
          `ebbtide.dev/cluster-id=${cluster.id}`,
          '-o',
          'jsonpath={.items[*].spec.accessModes}',
        );
      await cluster.kubectl('scale', 'statefulset/db', '--replicas=0');
      await cluster.untilNoNodes();
      await eventually(async () => expect(await hosted.podsOf(cluster.id, 'volume-server')).toEqual([]));
      expect(await disks()).toBe('["ReadWriteOncePod"]');
      const [stored] = await hosted.api.listBackups(cluster.name);
      const restored = await hosted.api.restoreVolume(cluster.name, {
        stored: stored!.name,
        namespace: 'default',
        claim: 'data-db-0',
      });
      expect(restored.bytes).toBeGreaterThan(20 * 2 ** 20);
      await cluster.delete();
      await eventually(async () =>
        expect([await disks(), await hosted.placesOf(cluster.id)]).toEqual(['', []]),
      );
      await hosted.inBidder('rm /guests/.postgres.tar');
    });
  });
}
