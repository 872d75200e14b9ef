import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { GUEST, PAUSE_IMAGE, writeBusyboxImage } from '@ebbtide/node-bundle';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { deployment, IMAGE, pod } from '../support/cluster';
import { lane } from '../support/lanes';
import { eventually, sh } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const it = lane(stack, 'collected', '--hold', '10m', '--max-nodes', '1');
const CONFIG = `${GUEST.state}/kubelet.json`;
const BYSTANDER = 'example.com/bystander:1';

const PATH = `PATH=$(dirname $(ls ${GUEST.providerCache}/sha256/*/bin/ctr | head -1)):/usr/bin:/bin`;
const LIST = 'ctr --namespace k8s.io images list --quiet';
const AS_ROOT = { spec: { hostPID: true }, container: { securityContext: { privileged: true } } };

/**
 * Tells the kubelet that the disk is short, until no pod is left and it has removed the bystander, and then restores
 * its settings. To outlive the pod that starts it, it moves to the guest's own cgroups.
 */
const COLLECT = `${PATH}
for procs in /sys/fs/cgroup/cgroup.procs /sys/fs/cgroup/*/cgroup.procs; do [ ! -f $procs ] || echo $$ >$procs; done
restart() { kill $(cut -d' ' -f1 ${GUEST.run}/kubelet.pid); }
cp ${CONFIG} /tmp/kubelet.json
sed -i 's/"nodefs.available":"5%"/"nodefs.available":"99.9%"/; s/^{/{"imageMinimumGCAge":"1ms",/' ${CONFIG}
restart
# A kubelet that is restarted before it has reported an eviction admits the pod again.
for _ in $(seq 100); do [ -n "$(ls /var/lib/kubelet/pods)" ] || break; sleep 1; done
for _ in $(seq 100); do sleep 1; ${LIST} | grep -q ${BYSTANDER} || break; done
cp /tmp/kubelet.json ${CONFIG}
restart
${LIST} >/tmp/list && mv /tmp/list /tmp/kept`;

it('starts pods on a node whose kubelet has collected every image that it may', async (cluster) => {
  await eventually(() => cluster.apply(pod('before', AS_ROOT)));
  await cluster.untilReady('before');
  const archive = join(stack.dir, 'bystander.tar');
  const { busybox } = await ensureStackPrograms();
  await writeBusyboxImage(archive, busybox, { name: BYSTANDER, command: ['true'] });
  const load = `${PATH}; base64 -d >/tmp/image.tar; ctr --namespace k8s.io images import /tmp/image.tar`;
  await sh('kubectl', ['exec', '-i', 'before', '--', 'nsenter', '-t', '1', '-m', '/bin/sh', '-c', load], {
    env: cluster.env,
    input: readFileSync(archive, 'base64'),
  });
  await cluster.onGuestOf(
    'before',
    `echo ${btoa(COLLECT)} | base64 -d >/tmp/collect.sh
    setsid -f sh /tmp/collect.sh </dev/null >/dev/null 2>&1`,
  );
  await eventually(async () => expect((await cluster.get('pod', 'before')).status.phase).not.toBe('Running'));
  // An image is in use for as long as a container of it is kept.
  await cluster.kubectl('delete', 'pod', 'before', '--wait=false');

  await cluster.apply(deployment('after', 1, AS_ROOT));
  const onGuest = (script: string) => cluster.onGuestOf('deployment/after', `${PATH}; ${script}`);
  const kept = (await eventually(() => onGuest('cat /tmp/kept'), 200_000)).split('\n');
  expect(kept).not.toContain(BYSTANDER);
  expect(kept).toEqual(expect.arrayContaining([IMAGE, PAUSE_IMAGE]));
  expect(await cluster.claims()).toHaveLength(1);
});
