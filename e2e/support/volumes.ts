import { join } from 'node:path';
import { commandLines } from '@ebbtide/processes';
import { IMAGE_FILE, volumeFolder } from '@ebbtide/volumes';
import { expect } from '@jest/globals';
import type { pod, TestCluster } from './cluster';
import type { Installation } from './installation';
import { eventually } from './shell';
import type { Stack } from './stack';

export function pvc(name: string, storage = '64Mi', spec = {}) {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } }, ...spec },
  };
}

export function persistentVolume(name: string, volumeHandle: string) {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name },
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '64Mi' },
      persistentVolumeReclaimPolicy: 'Delete',
      csi: { driver: 'volumes.ebbtide.dev', volumeHandle },
    },
  };
}

/** A pod's options, with each PVC mounted at `/<its name>`. */
export function mounting(
  claims: string[],
  { spec = {}, container = {}, ...more }: Parameters<typeof pod>[1] = {},
) {
  return {
    ...more,
    spec: { volumes: claims.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })), ...spec },
    container: { volumeMounts: claims.map((name) => ({ name, mountPath: `/${name}` })), ...container },
  };
}

export function inPod(cluster: TestCluster<Installation>, name: string, script: string) {
  return cluster.kubectl('exec', name, '--', 'sh', '-c', script);
}

/** The script's output in a Deployment's pod, once one runs. */
export function untilOutput(
  cluster: TestCluster<Installation>,
  app: string,
  script: string,
  expected: string,
) {
  return eventually(
    async () => expect(await inPod(cluster, `deployment/${app}`, script)).toBe(expected),
    180_000,
  );
}

export function untilEvent(cluster: TestCluster<Installation>, about: string, text: RegExp) {
  return eventually(async () => expect(await cluster.kubectl('events', `--for=${about}`)).toMatch(text));
}

/** The Volume resource of a PVC. */
export async function volumeOf(cluster: TestCluster<Installation>, claimName: string) {
  const { spec } = await cluster.get('pvc', claimName);
  return (await cluster.hosted('volumes.ebbtide.dev')).find(
    (volume) => volume.spec.handle === spec.volumeName,
  );
}

export function imageOf(stack: Stack, volume: { metadata: { name: string } }) {
  return join(volumeFolder(stack.folder.data('gateway'), volume.metadata.name), IMAGE_FILE);
}

/** In the `process` runtime: the sandboxes of a cluster's volume servers. */
export function serverPidsOf({ id }: { id: string }) {
  return [...commandLines()]
    .filter(
      ([, args]) => args.includes('/volume-server') && args.some((arg) => arg.includes(`/volumes/${id}-`)),
    )
    .map(([pid]) => pid);
}

/** Appends rising numbers to `/data/log`, and prints each only once `fsync` has returned. It ends at any error. */
export const COUNTER = `n=$(tail -n 1 /data/log 2>/dev/null); n=\${n:-0}
(while n=$((n + 1)); do
  echo $n | dd of=/data/log oflag=append conv=notrunc,fsync status=none || { echo failed; break; }
  echo $n; sleep 0.05
done) &`;

/** The last number that `COUNTER` has printed. */
export async function lastCounted(cluster: TestCluster<Installation>, podName: string) {
  const line = (await cluster.kubectl('logs', podName, '--tail=1')).trim();
  expect(line).toMatch(/^\d+$/);
  return Number(line);
}
