import * as fs from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { encrypt, readKeyFile, recipientOf } from '@ebbtide/backup';
import { expect } from '@jest/globals';
import { deployment, pod, TestCluster } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { eventually, ROOT } from '../support/shell';
import type { Stack } from '../support/stack';
import {
  pvc,
  imageOf,
  inPod,
  mounting,
  persistentVolume,
  untilEvent,
  untilOutput,
  volumeOf,
} from '../support/volumes';

/** Writes each number to `/first`, and only after that has been synced to `/second`. */
const IN_ORDER = `[ -e /first/count ] && exec sleep 3600
(n=1000000; while n=$((n + 1)); do
  for volume in first second; do echo $n | dd of=/$volume/count conv=notrunc,fsync status=none; done
done) &`;

export function volumeBackupScenarios(stack: Stack) {
  topic('backups of volumes', () => {
    const it = lane(stack, 'stocked', '--hold', '10m');
    const backupDir = join(stack.dir, 'volume-backups');
    const key = ['--key-file', join(backupDir, 'key')];
    const spec = { terminationGracePeriodSeconds: 1 };
    const app = deployment('app', 1, mounting(['first', 'second'], { script: IN_ORDER, spec }));
    const digest = 'md5sum < /first/large';
    let original: string;
    let good: string;

    /** Only the operator can ask for a backup sooner than in a minute. */
    async function store(cluster: TestCluster, interval: string) {
      const { namespace } = (await stack.api.getCluster(cluster.name)).metadata;
      const every = (time: string) =>
        stack.hosting(
          'patch',
          'clusters',
          '-n',
          namespace,
          cluster.name,
          '--type=merge',
          '-p',
          JSON.stringify({ spec: { backups: { every: time, keep: 20 } } }),
        );
      const since = new Date().toISOString();
      await every(interval);
      const stored = await eventually(async () => {
        const found = (await stack.api.listBackups(cluster.name)).find(({ takenAt }) => takenAt > since);
        expect(found).toBeDefined();
        return found!;
      });
      await every('0');
      return stored;
    }

    it('hold all volumes as at one instant while they are written, and restore a copy that shares nothing', async (cluster) => {
      fs.mkdirSync(backupDir);
      await cluster.apply(pvc('first', '128Mi'), pvc('second'), pvc('unused'), app);
      await untilOutput(cluster, 'app', 'wc -l < /second/count', '1\n');
      original = await inPod(
        cluster,
        'deployment/app',
        `dd if=/dev/urandom of=/first/large bs=1M count=24 conv=fsync status=none; ${digest}`,
      );
      const count = async (of: TestCluster, volume: string) =>
        Number(await inPod(of, 'deployment/app', `cat /${volume}/count`));
      const before = await count(cluster, 'second');
      await stack.ebb('cluster', 'backup', cluster.name, '-o', join(backupDir, 'live'), ...key);
      await stack.ebb('cluster', 'restore', 'stocked-copy', '-f', join(backupDir, 'live'), '--wait', ...key);
      const copy = await TestCluster.open(stack, 'stocked-copy');
      await untilOutput(copy, 'app', digest, original);
      const [first, second] = [await count(copy, 'first'), await count(copy, 'second')];
      expect(second).toBeGreaterThanOrEqual(before - 1);
      expect([0, 1]).toContain(first - second);
      expect((await stack.api.listVolumes(copy.name)).map((each) => `${each.claim} ${each.state}`)).toEqual([
        'first Bound',
        'second Bound',
        'unused Bound',
      ]);

      await inPod(copy, 'deployment/app', 'echo other > /first/large; sync -f /first');
      await copy.kubectl('delete', 'deployment/app', 'pvc/first');
      await copy.delete();
      expect(
        await inPod(cluster, 'deployment/app', `dd if=/first/large iflag=direct bs=1M status=none | md5sum`),
      ).toBe(original);
    });

    it('grow the backup store only by what changed, and open straight from its folder', async (cluster) => {
      const first = await store(cluster, '1m');
      await inPod(
        cluster,
        'deployment/app',
        'dd if=/dev/urandom of=/first/small bs=1M count=2 conv=fsync status=none',
      );
      const second = await store(cluster, '1s');
      good = second.name;
      expect(first.volumeBytes).toBeGreaterThan(24 * 2 ** 20);
      expect(second.volumeBytes).toBeGreaterThan(2 * 2 ** 20);
      expect(second.volumeBytes).toBeLessThan(6 * 2 ** 20);

      const { data } = await stack.hostingJson('secret', '-n', 'ebbtide-system', 'backup-key');
      fs.writeFileSync(join(backupDir, 'installation-key'), atob(data.key), { mode: 0o600 });
      const file = stack.folder.data('gateway/backups', cluster.id, `${first.name}.age`);
      const restore = (from: string) =>
        stack.ebb(
          'cluster',
          'restore',
          'stocked-stored',
          '-f',
          from,
          '--key-file',
          join(backupDir, 'installation-key'),
        );
      fs.copyFileSync(file, join(backupDir, 'alone'));
      await expect(restore(join(backupDir, 'alone'))).rejects.toThrow(
        'the folder chunks, which must lie beside the file',
      );
      await restore(file);
      await stack.ebb('cluster', 'down', 'stocked-stored');
      const [restored] = await stack.api.listVolumes('stocked-stored');
      expect(restored!.usedBytes).toBeGreaterThan(24 * 2 ** 20);
      await stack.ebb('cluster', 'delete', 'stocked-stored', '--wait');
    });

    it('report a missing image, format nothing, and put that one volume back', async (cluster) => {
      const putBack = () => stack.ebb('cluster', 'restore-volume', cluster.name, 'first', '--stored', good);
      await expect(putBack()).rejects.toThrow('is attached to the node stocked-node1');
      await inPod(cluster, 'deployment/app', 'echo later > /second/later');
      const image = imageOf(stack, await volumeOf(cluster, 'first'));
      const scale = async (replicas: number) => {
        await cluster.kubectl('scale', 'deployment/app', `--replicas=${replicas}`);
        if (replicas === 0)
          await eventually(async () =>
            expect((await stack.api.listVolumes(cluster.name)).filter(({ node }) => node)).toEqual([]),
          );
      };
      await scale(0);
      fs.rmSync(image);
      await cluster.apply(pod('misses', mounting(['first'])));
      await untilEvent(cluster, 'pvc/first', /VolumeImageMissing.*no empty volume is made/);
      expect((await cluster.get('pod', 'misses')).status.phase).toBe('Pending');
      await expect(
        stack.ebb('cluster', 'backup', cluster.name, '-o', join(backupDir, 'lacking'), ...key),
      ).rejects.toThrow('lacks the data of the volume of PersistentVolumeClaim default/first');
      expect(fs.existsSync(image)).toBe(false);

      await cluster.kubectl('delete', 'pod/misses');
      await scale(0);
      await putBack();
      await scale(1);
      await untilOutput(cluster, 'app', `${digest}; cat /second/later`, `${original}later\n`);
      expect((await stack.api.listVolumes(cluster.name)).filter(({ problem }) => problem)).toEqual([]);
    });

    it('restore a file of format 2, as it was first written', async () => {
      const content = fs.createReadStream(join(ROOT, 'e2e/fixtures/cluster-backup-2.gz'));
      const recipient = await recipientOf(await readKeyFile(join(backupDir, 'key')));
      fs.writeFileSync(join(backupDir, 'old'), await buffer(encrypt(content, recipient)));
      await stack.ebb('cluster', 'restore', 'stocked-old', '-f', join(backupDir, 'old'), '--wait', ...key);
      const copy = await TestCluster.open(stack, 'stocked-old');
      await untilOutput(copy, 'app', 'cat /data/tide', 'low at 04:10\n');
      await copy.delete();
    });

    it("give a PersistentVolume with another cluster's handle nothing, and erase nothing for it", async (cluster) => {
      const volume = await volumeOf(cluster, 'first');
      const other = await TestCluster.create(stack, 'stocked-other');
      await other.apply(
        persistentVolume('theirs', volume.spec.handle),
        pvc('theirs', '64Mi', { storageClassName: '', volumeName: 'theirs' }),
      );
      await untilEvent(other, 'pvc/theirs', /VolumeNotFound/);
      await other.kubectl('delete', 'pvc/theirs');
      await eventually(async () => expect((await other.get('pv')).items).toEqual([]));
      await other.delete();
      expect(await volumeOf(cluster, 'first')).toMatchObject({ spec: volume.spec });
      expect(
        await inPod(cluster, 'deployment/app', `dd if=/first/large iflag=direct bs=1M status=none | md5sum`),
      ).toBe(original);
    });
  });
}
