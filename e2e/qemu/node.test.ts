import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readIfPresent } from '@ebbtide/files';
import { GUEST } from '@ebbtide/node-bundle';
import { linkExists } from '@ebbtide/sandbox';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { pod, TestCluster } from '../support/cluster';
import { asRoot, eventually, kill, sh, type start } from '../support/shell';
import { EBB, Stack } from '../support/stack';
import { pvc, inPod, mounting } from '../support/volumes';
import { SLOW_MS, startPatientStack } from './patient-stack';

const dir = mkdtempSync(join(tmpdir(), 'ebbtide-qemu-'));
let up: ReturnType<typeof start>;
let stack: Stack;
let cluster: TestCluster;
let guest: { id: string; pid: number };

const onGuest = (script: string) => cluster.onGuestOf('root', script);
const inRouter = (...command: string[]) => asRoot('nsenter', '-t', String(guest.pid), '-n', ...command);
const node = async () => (await cluster.get('nodes')).items[0];

/** The pod prints the id of the boot in which it started. */
const untilLogged = (isBoot: (bootId: string) => boolean) =>
  eventually(async () => {
    const { bootID } = (await node()).status.nodeInfo;
    expect(isBoot(bootID)).toBe(true);
    expect(await cluster.kubectl('logs', 'root')).toBe(`hello from ${bootID}\n`);
  }, SLOW_MS);

beforeAll(async () => {
  up = await startPatientStack(dir, '--driver', 'qemu');
  stack = await Stack.open(dir);
  cluster = await TestCluster.create(stack, 'vm', '--hold', '0');
});
afterAll(async () => {
  await up.stop();
  rmSync(dir, { recursive: true });
});

describe('a QEMU guest', () => {
  it('joins, runs a pod, and gives its log back', async () => {
    await cluster.apply(
      pod('root', {
        script: 'echo hello from $(cat /proc/sys/kernel/random/boot_id)',
        spec: { hostPID: true },
        container: { securityContext: { privileged: true } },
      }),
    );
    await untilLogged((bootId) => bootId !== '');
    [guest] = await cluster.guests();
    expect(guest).toMatchObject({ cpus: 2, memoryMiB: 4_096 });
  });

  it('has the size that was asked for, systemd as process 1, and cgroup v2', async () => {
    const [init, cgroups, cpus, memory, disk] = (
      await onGuest(
        `cat /proc/1/comm; stat -f -c %T /sys/fs/cgroup; grep -c ^processor /proc/cpuinfo
        awk '/MemTotal/ { print $2 }' /proc/meminfo; df --output=size / | tail -1`,
      )
    ).split('\n');
    expect([init, cgroups, cpus]).toEqual(['systemd', 'cgroup2fs', '2']);
    // The kernel and the file system keep a little of each.
    for (const [kibibytes, gibibytes] of [
      [memory, 4],
      [disk, 20],
    ] as const) {
      expect(Number(kibibytes) / 2 ** 20).toBeGreaterThan(gibibytes * 0.9);
      expect(Number(kibibytes) / 2 ** 20).toBeLessThanOrEqual(gibibytes);
    }
  });

  it('confines a pod that asks for the default AppArmor profile, and one that asks for nothing', async () => {
    // Root with CAP_SYS_ADMIN may mount, unless the profile denies it.
    const script =
      'echo "$(cat /proc/self/attr/current): $(mount -t tmpfs none /tmp 2>/dev/null && echo mounts || echo denied)"';
    const profiles = { asks: 'RuntimeDefault', silent: undefined, exempt: 'Unconfined' };
    await cluster.apply(
      ...Object.entries(profiles).map(([name, type]) => {
        const securityContext = { capabilities: { add: ['SYS_ADMIN'] }, appArmorProfile: type && { type } };
        return pod(name, { script, container: { securityContext } });
      }),
    );
    const names = Object.keys(profiles);
    await cluster.untilReady(...names);
    await eventually(async () =>
      expect(await Promise.all(names.map((name) => cluster.kubectl('logs', name)))).toEqual([
        'cri-containerd.apparmor.d (enforce): denied\n',
        'cri-containerd.apparmor.d (enforce): denied\n',
        'unconfined: mounts\n',
      ]),
    );
    await cluster.kubectl('delete', 'pods', ...names);
  });

  it("has systemd manage a pod's cgroup, and ranks a Guaranteed pod just below the node's programs for the OOM killer", async () => {
    const resources = { limits: { cpu: '500m', memory: '64Mi' } };
    await cluster.apply(pod('guaranteed', { container: { resources } }));
    await cluster.untilReady('guaranteed');
    const id = (await cluster.get('pod', 'guaranteed')).status.containerStatuses[0].containerID.split(
      '//',
    )[1];
    expect(
      await onGuest(`systemctl show --property=MemoryMax,Slice cri-containerd-${id}.scope | sort`),
    ).toMatch(/^MemoryMax=67108864\nSlice=kubepods-pod\w+\.slice\n$/);
    expect(await inPod(cluster, 'guaranteed', 'cat /proc/1/oom_score_adj')).toMatch(/^-997\s*$/);
    expect(await onGuest(`cat /proc/$(cut -d' ' -f1 ${GUEST.run}/containerd.pid)/oom_score_adj`)).toBe(
      '-999\n',
    );
    await cluster.kubectl('delete', 'pod/guaranteed');
  });

  it("has kube-proxy's size for its conntrack table", async () => {
    expect(await onGuest('cat /proc/sys/net/netfilter/nf_conntrack_max')).toBe('131072\n');
  });

  it('fetched its bundle from the gateway, since it is offered only images', async () => {
    expect(await onGuest('ls /var/cache/provider /opt/ebbtide')).toMatch(
      /^\/opt\/ebbtide:\n(\w{64})\n\1\.seal\n\n\/var\/cache\/provider:\nimages\n$/,
    );
  });

  it('runs in a QEMU that has no privileges, and has no way out', async () => {
    const status = readFileSync(`/proc/${guest.pid}/status`, 'utf8');
    expect(status).toMatch(/^Uid:(\t[1-9]\d{9}){4}$.*^CapPrm:\t0+$.*^Seccomp:\t2$/ms);
    expect(await asRoot('ls', '-A', `/proc/${guest.pid}/root/`)).toBe('');
    expect(await inRouter('ip', 'route', 'show', 'default')).toBe('');
  });

  it('mounts a durable volume, grows it under its pod, and gives its files to the next pod', async () => {
    const run = async (name: string) => {
      await cluster.apply(pod(name, mounting(['data'])));
      await cluster.kubectl('wait', `pod/${name}`, '--for=condition=Ready', '--timeout=110s');
    };
    const mebibytes = async () =>
      Number(await inPod(cluster, 'first', "df -m /data | awk 'NR == 2 { print $2 }'"));
    await cluster.apply(pvc('data', '256Mi'));
    await run('first');
    const sum = await inPod(cluster, 'first', 'head -c 8000000 /dev/urandom >/data/file; md5sum /data/file');
    expect(await mebibytes()).toBeLessThan(256);
    await cluster.apply(pvc('data', '1Gi'));
    await eventually(async () => expect(await mebibytes()).toBeGreaterThan(900), SLOW_MS);
    await cluster.kubectl('delete', 'pod/first');
    await run('second');
    expect(await inPod(cluster, 'second', 'md5sum /data/file')).toBe(sum);
    await cluster.kubectl('delete', 'pod/second');
  });

  it('outlives its bidder, whose successor renews its wall', async () => {
    await inRouter('nft', 'add', 'chain', 'inet', 'wall', 'stale');
    await kill(stack.folder.daemon('bidder-1').pid()!);
    await eventually(async () => expect(await inRouter('nft', 'list', 'ruleset')).not.toContain('stale'));
    expect(await inRouter('nft', 'list', 'ruleset')).toContain('policy drop');
    expect(await cluster.guests()).toEqual([guest]);
  });

  it('comes back from a reboot as the same node, under the same NodeClaim', async () => {
    const [before, rental] = [await node(), await cluster.lastClaim()];
    await onGuest('systemd-run --on-active=2 --timer-property=AccuracySec=1 systemctl reboot');
    await untilLogged((bootId) => bootId !== before.status.nodeInfo.bootID);
    await cluster.kubectl('wait', 'node', '--all', '--for=condition=Ready', '--timeout=120s');
    expect((await cluster.get('nodes')).items).toMatchObject([{ metadata: { uid: before.metadata.uid } }]);
    expect(await cluster.claims()).toMatchObject([
      { metadata: { uid: rental.metadata.uid }, status: { phase: 'Running', key: rental.status.key } },
    ]);
    expect(await cluster.guests()).toEqual([guest]);
    await eventually(() =>
      cluster.kubectl('exec', 'root', '--', 'nslookup', 'kubernetes.default.svc.cluster.local'),
    );
  });

  it('leaves nothing when it is released', async () => {
    const folder = stack.folder.data('bidders/bidder-1/guests');
    const traces = () => [
      Boolean(readIfPresent(`/proc/${guest.pid}/cmdline`)),
      linkExists(`vm${guest.id}`),
      readdirSync(folder),
    ];
    expect(traces()).toEqual([true, true, [guest.id]]);
    await cluster.kubectl('delete', 'pod/root', '--timeout=120s');
    await cluster.untilNoNodes();
    expect(traces()).toEqual([false, false, []]);
  });

  it('is ended by `ebb local down`, even when its bidder is not there to do it', async () => {
    await cluster.apply(pod('next'));
    const { id } = await eventually(
      async () => (await cluster.guests())[0] ?? Promise.reject(new Error('No guest.')),
    );
    await eventually(() => expect(linkExists(`vm${id}`)).toBe(true));
    await kill(stack.folder.supervisor('root').pid()!, stack.folder.daemon('bidder-1').pid()!);
    await sh(EBB, ['local', 'down', '--dir', dir]);
    await up.done;
    const commands = readdirSync('/proc')
      .filter(Number)
      .map((pid) => readIfPresent(`/proc/${pid}/cmdline`));
    expect(commands.filter((command) => command?.includes(dir))).toEqual([]);
    expect([`vm${id}`, stack.folder.bridge].filter(linkExists)).toEqual([]);
    expect(readdirSync(stack.folder.data('bidders/bidder-1/guests'))).toEqual([]);
  });
});
