import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { pod, TestCluster } from '../support/cluster';
import { participant } from '../support/market';
import { Vouching } from '../support/peer';
import { eventually, type start } from '../support/shell';
import { Stack } from '../support/stack';
import { inPod, mounting, pvc } from '../support/volumes';
import { startPatientStack } from './patient-stack';
import { ProviderVm } from './provider-vm';

const dir = mkdtempSync(join(tmpdir(), 'ebbtide-qemu-'));
const IDLE = 'systemd cgroup2fs';
let up: ReturnType<typeof start>;
let provider: ProviderVm;
let cluster: TestCluster;

async function untilReady(name: string) {
  await cluster.untilReady(name).catch(async (cause) => {
    const [why, printed] = [await cluster.stack.ebb('explain', cluster.name), await provider.console()];
    throw new Error(`${why}\n${printed.slice(-4_000)}`, { cause });
  });
}

beforeAll(async () => {
  up = await startPatientStack(dir, '--driver', 'qemu', '--bidders', '0');
  const stack = await Stack.open(dir);
  provider = new ProviderVm(stack);
  await new Vouching(stack, await participant(stack, 'local')).say(await provider.start(), 'vouch');
  await stack.api.listBidders();
  cluster = await TestCluster.create(stack, 'sandbox', '--hold', '0');
});
afterAll(async () => {
  await up.stop();
  provider?.closeRelays();
  rmSync(dir, { recursive: true });
});

describe('the sandbox driver, on a host with systemd and cgroup v2', () => {
  it('boots a guest within its memory limit, which joins, runs a pod, and gives its log back', async () => {
    await eventually(async () => expect(await provider.state()).toBe(IDLE));
    const resources = { limits: { cpu: '500m', memory: '64Mi' } };
    await cluster.apply(
      pod('web', {
        script: 'echo hello >/tmp/index.html; httpd -p 8080 -h /tmp; echo serving',
        container: { resources },
      }),
    );
    await untilReady('web');
    await eventually(async () => expect(await cluster.kubectl('logs', 'web')).toBe('serving\n'));
    expect(await provider.state()).toBe(`${IDLE} guest:${4 * 2 ** 30}`);
  });

  it("applies the pod's limits, and leaves its OOM score and AppArmor to the host", async () => {
    const files =
      '/sys/fs/cgroup/memory.max /sys/fs/cgroup/cpu.max /proc/1/oom_score_adj /proc/1/attr/current';
    expect((await inPod(cluster, 'web', `cat ${files}`)).trim()).toBe(
      '67108864\n50000 100000\n0\nunconfined',
    );
  });

  it('serves a Service by its name', async () => {
    await cluster.kubectl('expose', 'pod/web', '--name=site', '--port=80', '--target-port=8080');
    await eventually(async () =>
      expect(await inPod(cluster, 'web', 'wget -T 10 -qO- http://site')).toContain('hello'),
    );
  });

  it('mounts a durable volume', async () => {
    await cluster.apply(pvc('data'), pod('writer', mounting(['data'])));
    await untilReady('writer');
    expect(
      await inPod(cluster, 'writer', 'echo kept >/data/file && sync && grep " /data " /proc/mounts'),
    ).toMatch(/^\/dev\/loop\d+ \/data ext4 rw/);
  });

  it('leaves no cgroup when the node is released', async () => {
    await cluster.kubectl('delete', 'pods', '--all', '--timeout=120s');
    await cluster.untilNoNodes();
    await eventually(async () => expect(await provider.state()).toBe(IDLE));
  });
});
