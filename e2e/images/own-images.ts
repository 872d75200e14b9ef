import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { writeBusyboxImage } from '@ebbtide/node-bundle';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import type { TestCluster } from '../support/cluster';
import type { Installation } from '../support/installation';
import { eventually, sh } from '../support/shell';

type Cluster = TestCluster<Installation>;

/** Writes an image, in Docker's format, whose container prints a word. */
export async function imagePrinting(stack: Installation, name: string, word: string) {
  const file = join(stack.dir, `image-${word}.tar`);
  await writeBusyboxImage(file, (await ensureStackPrograms()).busybox, { name, command: ['echo', word] });
  return file;
}

export async function startPod(cluster: Cluster, name: string, container: object, spec = {}) {
  const containers = [{ name: 'app', ...container }];
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name } };
  await eventually(() => cluster.apply({ ...pod, spec: { restartPolicy: 'Never', containers, ...spec } }));
}

/** Runs a pod to its end, and returns what it printed. */
export async function outputOf(cluster: Cluster, name: string, container: object, spec = {}) {
  await startPod(cluster, name, container, spec);
  await eventually(async () => {
    const { status } = await cluster.get('pod', name);
    if (status.phase !== 'Succeeded') throw new Error(JSON.stringify(status.containerStatuses ?? status));
  });
  return (await cluster.kubectl('logs', name)).trim();
}

/** Starts a pod whose image can't be pulled, and returns the kubelet's reason. The pod is then deleted. */
export async function pullErrorOf(cluster: Cluster, name: string, container: object) {
  await startPod(cluster, name, container);
  const message = await eventually(async () => {
    const { waiting } = (await cluster.get('pod', name)).status.containerStatuses[0].state;
    expect(waiting.reason).toMatch(/ErrImagePull|ImagePullBackOff/);
    return waiting.message as string;
  });
  await cluster.kubectl('delete', 'pod', name, '--wait=false');
  return message;
}

/** Loads an image, replaces it after a node has run it, and deletes it. No pod is left. */
export async function loadReplaceAndDelete(cluster: Cluster) {
  const { stack, name } = cluster;
  await stack.ebb('image', 'load', name, await imagePrinting(stack, 'app:latest', 'first'));
  expect(await outputOf(cluster, 'first', { image: 'app' })).toBe('first');

  const input = readFileSync(await imagePrinting(stack, 'app:latest', 'second'));
  await sh('ebb', ['image', 'load', name, '-'], { env: stack.env, input });
  const ifNotPresent = { image: 'app:latest', imagePullPolicy: 'IfNotPresent' };
  expect(await outputOf(cluster, 'second', ifNotPresent)).toBe('second');
  expect(await stack.ebbJson('image', 'list', name)).toMatchObject([
    { name: 'docker.io/library/app:latest' },
  ]);

  await stack.ebb('image', 'delete', name, 'app');
  expect(await stack.api.listImages(name)).toMatchObject({ images: [], usedBytes: 0 });
  await startPod(cluster, 'deleted', { image: 'app', imagePullPolicy: 'Never' });
  await eventually(async () =>
    expect(await cluster.kubectl('get', 'pod', 'deleted')).toContain('ErrImageNeverPull'),
  );
  await cluster.kubectl('delete', 'pods', 'first', 'second', 'deleted');
}
