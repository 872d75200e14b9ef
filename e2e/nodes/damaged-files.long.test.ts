import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { GUEST } from '@ebbtide/node-bundle';
import { pod, type TestCluster } from '../support/cluster';
import { lane } from '../support/lanes';
import { asRoot, eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const it = lane(stack, 'damaged', '--hold', '10m', '--max-nodes', '1');

/** A lost write leaves a file with its size and with zeros. */
const zeroed = (files: string) =>
  `for file in ${files}; do size=$(wc -c <$file); : >$file; truncate -s $size $file; done`;
const KILL_AGENT = `for process in /proc/[0-9]*; do
  if grep -qs 'agent[.]mjs' $process/cmdline; then kill -KILL \${process#/proc/}; fi
done`;

/** Runs a script among the guest's files and processes. Unlike `kubectl exec`, it needs no agent. */
async function onGuest(cluster: TestCluster, script: string) {
  const [{ pid }] = await cluster.guests();
  const init = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim();
  return asRoot('nsenter', '--target', init, '--mount', '--pid', '--root', '--wd', '/bin/sh', '-ec', script);
}

async function expectNewPodRuns(cluster: TestCluster, name: string) {
  await eventually(() => cluster.apply(pod(name)));
  await cluster.untilReady(name);
  await eventually(() => cluster.kubectl('exec', name, '--', 'true'));
}

it('an agent rewrites each of its files that is damaged, and keeps its node', async (cluster) => {
  await expectNewPodRuns(cluster, 'before');
  const key = await onGuest(cluster, `cat ${GUEST.state}/node.key`);
  await onGuest(cluster, `${zeroed(`$(find ${GUEST.state} -maxdepth 1 -type f)`)}\n${KILL_AGENT}`);
  await expectNewPodRuns(cluster, 'after');
  expect(await onGuest(cluster, `cat ${GUEST.state}/node.key`)).toBe(key);
  expect(await onGuest(cluster, `grep -lsaP '\\x00' ${GUEST.state}/* || true`)).toBe('');
  expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Running' } }]);
});

it('an agent that keeps failing tells the tenant why', async (cluster) => {
  const file = `${GUEST.state}/network-policy.json`;
  await onGuest(cluster, `rm ${GUEST.run}/copies/network-policy.json\n${zeroed(file)}\n${KILL_AGENT}`);
  await eventually(async () =>
    expect(await stack.ebb('nodes', cluster.name, '-o', 'wide')).toMatch(
      new RegExp(`the agent last failed at \\S+ ${file} is damaged`),
    ),
  );
});
