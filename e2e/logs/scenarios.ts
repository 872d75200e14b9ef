import { expect } from '@jest/globals';
import { deployment, IMAGE, TestCluster } from '../support/cluster';
import type { Installation } from '../support/installation';
import { eventually } from '../support/shell';

export function container(script: string, name = 'app') {
  return { name, image: IMAGE, command: ['sh', '-c', script] };
}

export function job(name: string, script: string, { spec = {}, podSpec = {} } = {}) {
  const template = { spec: { restartPolicy: 'Never', containers: [container(script)], ...podSpec } };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name },
    spec: { backoffLimit: 0, template, ...spec },
  };
}

export function logsOf(cluster: TestCluster<Installation>, ...args: string[]) {
  return cluster.stack.tryEbb(['logs', cluster.name, ...args]);
}

export function untilKept(cluster: TestCluster<Installation>, workload: string, ...expected: object[]) {
  return eventually(async () => {
    const logs = await cluster.stack.api.listLogs(cluster.name, { workload });
    expect(logs).toMatchObject(expected);
    return logs;
  });
}

/** A failed Job that deletes itself can be read while its cluster sleeps, and is erased with the cluster. */
export async function lastNightsJob(stack: Installation) {
  const cluster = await TestCluster.create(stack, 'last-night', '--hold', '0', '--sleep-after', '5s');
  const script = 'echo starting; printf "no such table"; exit 3';
  await cluster.apply(job('report', script, { spec: { ttlSecondsAfterFinished: 0 } }));
  await cluster.untilClaim({ phase: 'Released' });
  await cluster.untilAsleep();

  const before = await cluster.status();
  expect(await logsOf(cluster, 'job/report')).toEqual({
    code: 0,
    stdout: 'starting\nno such table',
    stderr: expect.stringMatching(
      /^==> Pod default\/report-\w+, container app.*\n<== .*exit code 3 \(Error\) at \S+\.\n$/,
    ),
  });
  expect((await logsOf(cluster)).stdout).toMatch(/^default +job\/report +report-\w+ +app +0 +Error +3 /m);
  expect(await cluster.status()).toEqual(before);

  expect(await stack.placesOf(cluster.id)).toContain('kept-logs');
  await cluster.delete();
  expect(await stack.placesOf(cluster.id)).toEqual([]);
}

/** What pods print as they are stopped is kept, however their node is released. */
export async function lastWords(stack: Installation) {
  const cluster = await TestCluster.create(stack, 'last-words');
  const logged = stack.followLog('node-market');
  const script = "trap 'echo bye; exit 7' TERM; echo hello";
  await cluster.apply(deployment('app', 1, { script }));
  const stopped = { exitCode: 7, complete: true };
  await untilKept(cluster, 'deploy/app', { state: 'Running', bytes: 6 });
  await stack.ebb('cluster', 'sleep', cluster.name, '--wait');
  await untilKept(cluster, 'deploy/app', stopped);

  await cluster.untilServing();
  await untilKept(cluster, 'deploy/app', stopped, { state: 'Running', bytes: 6 });
  await stack.ebb('cluster', 'down', cluster.name, '--wait');
  await untilKept(cluster, 'deploy/app', stopped, stopped);
  expect((await logsOf(cluster, 'deploy/app')).stdout).toBe('hello\nbye\n'.repeat(2));
  expect((await logsOf(cluster, 'deploy/app', '--latest')).stdout).toBe('hello\nbye\n');
  expect(await logged()).not.toMatch(/last-words.*could not be collected/);
  await cluster.delete();
}
