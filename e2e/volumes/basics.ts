import { existsSync, statSync } from 'node:fs';
import { expect } from '@jest/globals';
import { deployment, pod } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import {
  pvc,
  imageOf,
  inPod,
  mounting,
  persistentVolume,
  serverPidsOf,
  untilEvent,
  untilOutput,
  volumeOf,
} from '../support/volumes';

export function basicScenarios(stack: Stack) {
  topic('durable volumes', () => {
    const it = lane(stack, 'durable', '--hold', '10m');
    const usedBytes = (volume: any) => statSync(imageOf(stack, volume)).blocks * 512;

    it('refuse a PVC that they cannot serve, with the cause, and rent no node for it', async (cluster) => {
      const refused = {
        block: [pvc('block', '64Mi', { volumeMode: 'Block' }), /ProvisioningFailed.*volumeMode Block/],
        absurd: [pvc('absurd', '9Ei'), /ProvisioningFailed.*at most 1Ti/],
      } as const;
      await cluster.apply(
        ...Object.values(refused).map(([each]) => each),
        pod('waits', mounting(['absurd'])),
      );
      for (const [name, [, cause]] of Object.entries(refused))
        await untilEvent(cluster, `pvc/${name}`, cause);
      await expect(cluster.apply(pvc('zero', '0'))).rejects.toThrow('must be greater than zero');
      await eventually(async () => expect(await stack.ebb('explain', cluster.name)).toContain('at most 1Ti'));
      expect(await stack.api.listVolumes(cluster.name)).toMatchObject([
        { state: 'Pending' },
        { state: 'Pending' },
      ]);
      expect([await cluster.claims(), await cluster.hosted('volumes.ebbtide.dev')]).toEqual([[], []]);
      await cluster.kubectl('delete', 'pod/waits', 'pvc/block', 'pvc/absurd');
    });

    it('are the default, and honour fsGroup, subPath and read-only mounts', async (cluster) => {
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
      const volumeMounts = [
        { name: 'data', mountPath: '/data' },
        { name: 'data', mountPath: '/part', subPath: 'part' },
      ];
      const writer = {
        spec: { volumes, securityContext: { runAsUser: 1000, fsGroup: 2000 } },
        container: { volumeMounts },
      };
      const readOnly = [{ name: 'data', persistentVolumeClaim: { claimName: 'data', readOnly: true } }];
      await cluster.apply(
        pvc('data'),
        pod('writer', writer),
        pod('reader', mounting(['data'], { spec: { volumes: readOnly } })),
      );
      await cluster.untilReady('writer', 'reader');
      expect((await cluster.get('pvc', 'data')).spec.storageClassName).toBe('durable');
      expect(await inPod(cluster, 'writer', 'echo kept > /part/note; stat -c %u:%g /data/part/note')).toBe(
        '1000:2000\n',
      );
      expect(await inPod(cluster, 'reader', 'cat /data/part/note')).toBe('kept\n');
      await expect(inPod(cluster, 'reader', 'touch /data/more')).rejects.toThrow('Read-only file system');
      expect(await stack.api.listVolumes(cluster.name)).toMatchObject([
        {
          claim: 'data',
          state: 'Bound',
          bytes: 64 * 2 ** 20,
          node: 'durable-node1',
          dataEndsWithNode: false,
        },
      ]);
    });

    it('enforce their size, and give back the space of what is deleted', async (cluster) => {
      const volume = await volumeOf(cluster, 'data');
      const fill = 'dd if=/dev/urandom of=/data/fill bs=1M count=65 conv=fsync';
      await expect(inPod(cluster, 'writer', fill)).rejects.toThrow('No space left on device');
      await inPod(cluster, 'writer', 'sync -f /data');
      expect(usedBytes(volume)).toBeGreaterThan(48 * 2 ** 20);
      await inPod(cluster, 'writer', 'rm /data/fill; sync -f /data');
      await eventually(() => expect(usedBytes(volume)).toBeLessThan(8 * 2 ** 20));
    });

    it('grow, at the latest when their pods are restarted', async (cluster) => {
      await cluster.apply(pvc('data', '200Mi'));
      await untilEvent(cluster, 'pvc/data', /FileSystemResizeRequired/);
      await inPod(cluster, 'writer', 'echo still > /data/after-growing && sync -f /data');
      await cluster.kubectl('delete', 'pods', 'writer', 'reader');
      await cluster.apply(deployment('app', 1, mounting(['data'])));
      const fill =
        'dd if=/dev/zero of=/data/fill bs=1M count=150 status=none; rm /data/fill; cat /data/after-growing';
      await untilOutput(cluster, 'app', `set -e; ${fill}`, 'still\n');
      await eventually(async () => {
        const { status } = await cluster.get('pvc', 'data');
        expect([status.capacity, status.conditions]).toEqual([{ storage: '200Mi' }, undefined]);
      });
    });

    it('serve generic ephemeral volumes and ReadWriteOncePod, and are erased with their PVCs', async (cluster) => {
      const ephemeral = { volumeClaimTemplate: { spec: pvc('').spec } };
      const own = mounting(['own'], { spec: { volumes: [{ name: 'own', ephemeral }] } });
      const single = pvc('single', '64Mi', { accessModes: ['ReadWriteOncePod'] });
      await cluster.apply(pod('brief', own), single, pod('first', mounting(['single'])));
      await cluster.untilReady('brief', 'first');
      await cluster.apply(pod('second', mounting(['single'])));
      await untilEvent(cluster, 'pod/second', /FailedScheduling.*ReadWriteOncePod/);
      const images = [await volumeOf(cluster, 'brief-own'), await volumeOf(cluster, 'single')].map((each) =>
        imageOf(stack, each),
      );
      expect(images.map(existsSync)).toEqual([true, true]);
      await cluster.kubectl('delete', 'pod/brief', 'pod/second', 'pod/first', 'pvc/single');
      await eventually(async () => {
        expect(images.map(existsSync)).toEqual([false, false]);
        expect((await cluster.get('pv')).items).toHaveLength(1);
      });
      expect(await cluster.claims()).toHaveLength(1);
    });

    it('keep a retained volume after its PersistentVolume, for a new one to name', async (cluster) => {
      const retaining = {
        apiVersion: 'storage.k8s.io/v1',
        kind: 'StorageClass',
        metadata: { name: 'retaining' },
      };
      await cluster.apply(
        {
          ...retaining,
          provisioner: 'volumes.ebbtide.dev',
          reclaimPolicy: 'Retain',
          volumeBindingMode: 'WaitForFirstConsumer',
        },
        pvc('old', '64Mi', { storageClassName: 'retaining' }),
        pod('leaves', mounting(['old'], { script: 'echo retained > /old/note' })),
      );
      await eventually(() => inPod(cluster, 'leaves', 'cat /old/note'));
      const volume = await volumeOf(cluster, 'old');
      const { handle } = volume.spec;
      await cluster.kubectl('delete', 'pod/leaves', 'pvc/old');
      await cluster.kubectl('delete', 'pv', handle);
      expect(await stack.api.listVolumes(cluster.name)).toContainEqual(
        expect.objectContaining({ handle, state: 'Retained' }),
      );

      await cluster.apply(
        persistentVolume('again', handle),
        pvc('again', '64Mi', { storageClassName: '', volumeName: 'again' }),
        pod('finds', mounting(['again'])),
      );
      await cluster.untilReady('finds');
      expect(await inPod(cluster, 'finds', 'cat /again/note')).toBe('retained\n');
      await cluster.kubectl('delete', 'pod/finds', 'pvc/again');
      await eventually(() => expect(existsSync(imageOf(stack, volume))).toBe(false));
    });

    it('keep even what was not synced through `down`, and cost no process meanwhile', async (cluster) => {
      expect(serverPidsOf(cluster)).not.toEqual([]);
      await inPod(cluster, 'deployment/app', 'echo unsynced > /data/late');
      await stack.ebb('cluster', 'down', cluster.name, '--wait');
      await eventually(() => expect(serverPidsOf(cluster)).toEqual([]));
      expect(await stack.ebb('volumes', cluster.name)).toMatch(/default +data +durable +200Mi/);
      expect((await stack.api.getUsage()).clusters).toContainEqual(
        expect.objectContaining({ name: cluster.name, volumeBytes: 200 * 2 ** 20 }),
      );
      expect(await cluster.status()).toMatchObject({ reason: 'off' });
      await stack.ebb('cluster', 'up', cluster.name, '--wait');
      await untilOutput(cluster, 'app', 'cat /data/late /data/part/note', 'unsynced\nkept\n');
    });

    it('are named, and then erased, when their cluster is deleted', async (cluster) => {
      const image = imageOf(stack, await volumeOf(cluster, 'data'));
      const { code, stderr } = await stack.tryEbb(['cluster', 'delete', cluster.name, '--wait']);
      expect([code, stderr]).toEqual([0, expect.stringContaining('default/data')]);
      expect([existsSync(image), serverPidsOf(cluster), await cluster.hosted('volumes.ebbtide.dev')]).toEqual(
        [false, [], []],
      );
    });
  });
}
