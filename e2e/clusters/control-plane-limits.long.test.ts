import { once } from 'node:events';
import * as fs from 'node:fs';
import { get as httpGet } from 'node:http';
import { join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { etcdAdmin, etcdctl } from '@ebbtide/local-stack';
import { Cgroup, processesInCgroup } from '@ebbtide/processes';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { processesOf } from '../support/control-plane';
import { eventually, sh } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const cluster = await TestCluster.create(stack, 'limited', '--sleep-after', 'never');
const folder = stack.folder.data('gateway/control-planes', cluster.id);
const parents = stack.environmentOf('gateway')['EBBTIDE_CONTROL_PLANE_CGROUPS']!.split(',');
const cgroup = new Cgroup(parents).child(cluster.id);

/** The content of whichever of the files the cluster's cgroup has. */
const control = (...names: string[]) =>
  cgroup.folders
    .flatMap((each) => names.map((name) => join(each, name)))
    .filter(fs.existsSync)
    .map((file) => fs.readFileSync(file, 'utf8').trim())
    .join(' ');
const scoreOf = (pid: number) => Number(fs.readFileSync(`/proc/${pid}/oom_score_adj`, 'utf8'));

describe("a cluster's etcd proxy", () => {
  const prefix = `/tenants/${cluster.id}/sample/`;
  const [ca, cert, key] = ['etcd-ca.crt', 'etcd.crt', 'etcd.key'].map((name) => join(folder, name));
  const direct = [
    `--endpoints=https://${stack.network.address('etcd')}`,
    `--cacert=${ca}`,
    `--cert=${cert}`,
    `--key=${key}`,
  ];
  // The socket's whole path is too long for an address.
  const opened = fs.openSync(folder, 'r');
  const proxied = [`--endpoints=unix:///proc/${process.pid}/fd/${opened}/etcd.sock`];
  const get = async (via: string[], ...args: string[]) => {
    const { kvs, more, count } = JSON.parse(
      await etcdctl(['get', ...via, '-w', 'json', '--command-timeout=60s', ...args]),
    );
    return { kvs, more, count };
  };
  let before: string;

  beforeAll(async () => {
    const etcd = await etcdAdmin(stack.record);
    const write = (count: number, text: string) =>
      etcd.data.write(
        Array.from({ length: count }, (_, i) => ({
          key: Buffer.from(`${prefix}${i}`),
          value: Buffer.from(text.repeat(i % 60 ? i : 50_000)),
        })),
      );
    await write(100, 'old');
    before = await etcd.history.revision();
    await write(150, 'new');
  });
  afterAll(() => fs.closeSync(opened));

  it.each([
    '',
    '--limit=1',
    '--limit=4',
    '--limit=37',
    '--limit=150',
    '--limit=500',
    '--keys-only',
    '--order=DESCEND',
  ])('answers a list as etcd does, with the flags "%s"', async (flag) => {
    const args = [prefix, '--prefix', ...(flag ? [flag] : [])];
    const expected = await get(direct, ...args);
    expect(expected.count).toBe(150);
    expect(await get(proxied, ...args)).toEqual(expected);
  });

  it('answers as etcd does for an old revision, one key and no key', async () => {
    for (const args of [
      [prefix, '--prefix', `--rev=${before}`],
      [`${prefix}7`],
      [`${prefix}none`, '--prefix'],
    ])
      expect(await get(proxied, ...args)).toEqual(await get(direct, ...args));
  });

  it("passes etcd's errors on, and reaches no other prefix", async () => {
    await expect(get(proxied, prefix, '--prefix', '--rev=999999999')).rejects.toThrow('future revision');
    for (const other of ['/tenants/', '/hosting/'])
      await expect(get(proxied, other, '--prefix')).rejects.toThrow('permission denied');
    expect(fs.statSync(join(folder, 'etcd.sock')).mode & 0o077).toBe(0);
  });

  it("returns an idle API server's free pages, through profiles that the tenant can't read", async () => {
    const socket = `/proc/${process.pid}/fd/${opened}/debug.sock`;
    await eventually(async () => {
      const request = httpGet({ socketPath: socket, path: '/debug/pprof/heap?debug=1' });
      const profile = await textOf((await once(request, 'response'))[0]);
      const field = (name: string) => Number(new RegExp(`# ${name} = (\\d+)`).exec(profile)?.[1]);
      expect(field('NumForcedGC')).toBeGreaterThanOrEqual(2);
      expect(field('HeapIdle') - field('HeapReleased')).toBeLessThan(field('HeapInuse') / 5);
    });
    expect(fs.statSync(socket).mode & 0o022).toBe(0);
    await expect(cluster.kubectl('get', '--raw', '/debug/pprof/heap')).rejects.toThrow('NotFound');
  });

  it('is started again when it is killed, and the same API server goes on', async () => {
    const pid = cluster.apiServerPid();
    await stack.crash(cluster.id, 'etcd-proxy');
    await eventually(() => cluster.kubectl('create', 'configmap', 'afterwards'));
    await eventually(async () => expect(await cluster.kubectl('get', 'configmaps')).toContain('afterwards'));
    expect(cluster.apiServerPid()).toBe(pid);
  });
});

describe('a control plane in the process runtime', () => {
  it('has all its programs in one cgroup, with limits on memory and CPU', async () => {
    await eventually(() => {
      const pids = processesOf(cluster).map(({ pid }) => pid);
      expect(pids).toHaveLength(4);
      for (const each of cgroup.folders) expect(processesInCgroup(each).sort()).toEqual(pids.sort());
    });
    expect(Number(control('memory.max', 'memory.limit_in_bytes'))).toBe(3 * 2 ** 30);
    const cores = Math.min(4, Number(await sh('nproc', [])) / 2);
    await eventually(() =>
      expect(control('cpu.max', 'cpu.cfs_quota_us', 'cpu.cfs_period_us')).toBe(`${cores * 20_000} 20000`),
    );
  });

  it('is killed before etcd and the services if the host runs out of memory', () => {
    expect(processesOf(cluster).map(({ pid }) => scoreOf(pid))).toEqual([1_000, 1_000, 1_000, 1_000]);
    for (const name of ['etcd', 'gateway', 'control-plane'])
      expect(scoreOf(stack.folder.daemon(name).pid()!)).toBeLessThan(1_000);
  });

  it('loses a program when it outgrows its memory, says so, and comes back', async () => {
    // To fill the real limit would take gigabytes, so it is lowered to what is in use.
    const used = Number(control('memory.current', 'memory.usage_in_bytes'));
    cgroup.limitMemory(used + 8 * 2 ** 20);
    const data = { filler: 'x'.repeat(1_000_000) };
    const large = JSON.stringify({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { generateName: 'large-' },
      data,
    });
    const create = () =>
      cluster.startKubectl(['create', '-f', '-', '--request-timeout=10s'], { input: large }).done;
    for (let round = 0; round < 50 && cgroup.outOfMemoryKills() === 0; round++)
      await Promise.all(Array.from({ length: 4 }, create));
    expect(cgroup.outOfMemoryKills()).toBeGreaterThan(0);
    // v1 wants the limit with swap raised first.
    for (const file of cgroup.folders
      .map((each) => join(each, 'memory.memsw.limit_in_bytes'))
      .filter(fs.existsSync))
      fs.writeFileSync(file, '-1');
    cgroup.limitMemory(3 * 2 ** 30);
    await cluster.untilStatus({ lastFailure: { message: expect.stringContaining('ran out of memory') } });
    await eventually(() => cluster.get('configmap', 'afterwards'));
  });

  it('leaves no cgroup when it is deleted', async () => {
    expect(cgroup.folders.filter(fs.existsSync)).not.toEqual([]);
    await stack.ebb('cluster', 'delete', cluster.name, '--wait');
    expect(cgroup.folders.filter(fs.existsSync)).toEqual([]);
  });
});
