import { join } from 'node:path';
import { rentalUid } from '@ebbtide/sdk';
import { afterAll, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { ownImageFile } from '../support/own-image';
import { eventually, ROOT, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const tokenFor = async (name: string) =>
  (await stack.ebb('token', 'create', name, '--own-clusters', '--max-ttl', '2h')).trim();
const [ciToken, previewToken] = [await tokenFor('ci'), await tokenFor('pr')];
/** Longer than a test may take, so that a script which waits for it fails the test. */
const TIMEOUT = '1h';

afterAll(() => Promise.all(['ci', 'pr'].map((name) => stack.api.revokeToken(name))));

function startJob(script: string, variables: Record<string, string> = {}) {
  const env = { ...stack.env, EBB_TOKEN: ciToken, TIMEOUT, ...variables };
  const job = start(join(ROOT, 'examples/ci-job.sh'), ['sh', '-c', script], { env, detached: true });
  const name = () => eventually(() => /ci-[0-9a-f]{8}/.exec(job.output.stderr)![0]);
  const untilGone = async () => {
    const result = await job.done;
    await expect(stack.api.getCluster(await name())).rejects.toMatchObject({ code: 'not-found' });
    const rented = await stack.hostingJson('nodeclaims,infras,computecontracts', '-A');
    expect(JSON.stringify(rented)).not.toContain(await name());
    return result;
  };
  return { ...job, name, untilGone };
}

it.concurrent("runs its own image, and ends with a failed command's log and status", async () => {
  const IMAGE = 'registry.invalid/tests:latest';
  const job = startJob('echo "a test failed"; exit 3', {
    IMAGE,
    IMAGE_FILE: await ownImageFile(stack.dir, IMAGE),
  });
  expect(await job.untilGone()).toEqual({
    code: 3,
    stdout: 'a test failed\n',
    stderr: expect.stringMatching(/exit code 3[^]*is deleted/),
  });
});

it.concurrent('prints all of a log that is longer than what is kept', async () => {
  const { code, stdout, stderr } = await startJob('yes $(printf %0999d 0) | head -n 1500').untilGone();
  expect({ code, length: stdout.length, stderr }).toMatchObject({ code: 0, length: 1_500_000 });
});

it.concurrent.each([
  ['a wrong image', { IMAGE: 'ebbtide.local/absent:1' }, /(ErrImagePull|ImagePullBackOff)[^]*absent:1/],
  ['a pod that no node can hold', { REQUESTS: 'cpu=999' }, /Pods that wait:[^]*Nothing is rented/],
  ['its timeout', { TIMEOUT: '1s' }, /did not end within 1s[^]*Limits:/],
])('ends on %s, and says why before it deletes the cluster', async (_, variables, cause) => {
  const { code, stderr } = await startJob('sleep 3600', variables).untilGone();
  const [before] = stderr.split('is deleted');
  expect({ code, before }).toEqual({ code: 1, before: expect.stringMatching(cause) });
});

it.concurrent('releases its node when only the script gets TERM, also twice', async () => {
  const job = startJob('echo started; sleep 3600');
  const name = await job.name();
  await eventually(async () => expect(await stack.ebb('logs', name, 'job/job')).toBe('started\n'), 150_000);
  const uids = (await stack.api.listNodes(name)).map(rentalUid);
  const guests = async () =>
    (await stack.guests()).filter(({ role }: { role: string }) => uids.some((uid) => role.includes(uid)));
  expect(await guests()).toHaveLength(1);
  job.child.kill('SIGTERM');
  await eventually(async () => {
    const cluster = (await stack.api.listClusters()).find(({ metadata }) => metadata.name === name);
    expect(!cluster || cluster.metadata.deletionTimestamp).toBeTruthy();
  });
  job.child.kill('SIGTERM');
  expect(await job.untilGone()).toMatchObject({ code: 143 });
  expect(await guests()).toEqual([]);
});

it.concurrent('leaves no cluster when Ctrl-C interrupts its start', async () => {
  const job = startJob('sleep 3600');
  await job.name();
  process.kill(-job.child.pid!, 'SIGINT');
  expect(await job.untilGone()).toMatchObject({ code: 130 });
});

it.concurrent("creates nothing if its timeout is beyond the token's longest TTL", async () => {
  const { code, stderr } = await startJob('true', { TIMEOUT: '3h' }).done;
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('at most 2h') });
});

it.concurrent('ends the preview script on TERM, and on a wrong image with its cause', async () => {
  const env = { ...stack.env, EBB_TOKEN: previewToken, CLUSTER_TTL: '1h', IMAGE: 'ebbtide.local/absent:1' };
  const preview = (...args: string[]) => start(join(ROOT, 'examples/preview/preview.sh'), args, { env });
  const cancelled = preview('up', '9', 'abc');
  await eventually(() => expect(cancelled.output.stderr).toContain('Waiting for deployment'));
  expect(await cancelled.stop()).toMatchObject({ code: 143 });

  expect(await preview('up', '9', 'abc').done).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/can't start[^]*(ErrImagePull|ImagePullBackOff)/),
  });
  await (await TestCluster.open(stack, 'pr-9')).kubectl('delete', 'deployment/preview');
  expect(await preview('down', '9').done).toMatchObject({ code: 0 });
});
