import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { readRecord, StackFolder, StackNetwork } from '@ebbtide/local-stack';
import { listen } from '@ebbtide/sockets';
import { isRoot, which } from '@ebbtide/toolchain';
import { afterAll, describe, expect, it } from '@jest/globals';
import { deployment, TestCluster } from '../support/cluster';
import { eventually, ROOT, sh, start } from '../support/shell';
import { EBB, Stack } from '../support/stack';

// A second stack, beside the one that the other scenarios share. Its folder has a space and a quote.
const first = await Stack.open();
const parent = fs.mkdtempSync(join(tmpdir(), 'ebbtide-second-'));
const dir = join(parent, "Ann's stack");
const folder = new StackFolder(dir);
const FLAGS = ['--dir', dir, '--no-egress'];
const down = () => sh(EBB, ['local', 'down', '--dir', dir]);
const restoredDir = join(parent, 'restored');
const BACKUP = join(parent, 'stack.backup');
const KEY = ['--key-file', join(parent, 'backup.key')];
let cluster: TestCluster;
for (const variable of ['EBBTIDE_EXTERNAL_SECRETS', 'EBBTIDE_ESO_BUNDLE']) process.env[variable] = '';

/** All that the machine has of this stack, and of guests that it ran. */
function traces(guests: { id: string; pid: number }[] = []) {
  const commandOf = (pid: string) => {
    try {
      return ['cmdline', 'environ'].map((file) => fs.readFileSync(`/proc/${pid}/${file}`, 'utf8')).join(' ');
    } catch {
      return '';
    }
  };
  const pids = fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  const cgroups = guests.flatMap(({ id }) => fs.globSync(`/sys/fs/cgroup/{,*/,*/*/,*/*/*/}sandbox-${id}`));
  const loops = fs
    .globSync('/sys/block/loop*/loop/backing_file')
    .map((file) => fs.readFileSync(file, 'utf8'));
  return [
    ...pids.map(commandOf).filter((command) => command.includes(parent)),
    ...[...fs.readFileSync('/proc/self/mountinfo', 'utf8').split('\n'), ...loops].filter((line) =>
      line.includes(parent),
    ),
    ...fs
      .readdirSync('/sys/class/net')
      .filter((name) => name === folder.bridge || guests.some(({ id }) => name.includes(id))),
    ...cgroups,
    ...fs.globSync(`/sys/fs/cgroup/**/ebbtide-${folder.bridge}`),
  ];
}

afterAll(async () => {
  await down();
  await sh(EBB, ['local', 'down', '--dir', restoredDir]);
  fs.rmSync(parent, { recursive: true });
});

describe('a stack in another folder', () => {
  it('leaves nothing behind after a Ctrl-C halfway', async () => {
    // A terminal signals the whole group. Anyone but root must stay on the terminal, where sudo asks.
    const up = start(EBB, ['local', 'up', ...FLAGS], { detached: isRoot() });
    await eventually(() => expect(folder.daemon('kube-apiserver').pid()).toBeDefined());
    expect(traces()).toContain(folder.bridge);
    process.kill(isRoot() ? -up.child.pid! : up.child.pid!, 'SIGINT');
    expect(await up.done).toMatchObject({ code: 130, stderr: expect.stringContaining('Interrupted') });
    expect(traces()).toEqual([]);
  });

  it('leaves nothing behind when `npm start` is told to end', async () => {
    const up = start('npm', ['--prefix', ROOT, 'start', '--', ...FLAGS]);
    await eventually(() => expect(folder.daemon('etcd').pid()).toBeDefined());
    expect((await up.stop()).stderr).toContain('Interrupted');
    expect(traces()).toEqual([]);
  });

  it('names a busy port, and starts nothing', async () => {
    const port = new StackNetwork(readRecord(folder).block).port('nats');
    const squatter = createServer();
    await listen(squatter, { host: '127.0.0.1', port });
    const result = await start(EBB, ['local', 'up', '--detach', ...FLAGS]).done.finally(() =>
      squatter.close(),
    );
    expect(result).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`Port ${port}, which this stack's nats needs, is in use.`),
    });
    expect(traces()).toEqual([]);
  });

  it('says exactly what to install when a program and its installer are missing', async () => {
    const bin = join(parent, 'bin');
    fs.mkdirSync(bin);
    for (const name of ['dirname', 'readlink', 'find']) fs.symlinkSync(which(name)!, join(bin, name));
    const { code, stderr } = await start(EBB, ['local', 'up', ...FLAGS], {
      env: { PATH: bin, EBB_CACHE_DIR: join(parent, 'empty-cache') },
    }).done;
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(
        /There is no apt-get.*Debian packages: bubblewrap \(bwrap\).*wireguard-tools \(wg\)/,
      ),
    ]);
    expect(traces()).toEqual([]);
  });

  it('then starts with `npm start -- --once`, shows each step with its time, and stops', async () => {
    const output = await sh('npm', ['--prefix', ROOT, 'start', '--', '--once', ...FLAGS]);
    expect([...output.matchAll(/^✓ (.+?) +\d+\.\d\ds/gm)].map(([, step]) => step)).toEqual([
      'cluster Ready with no node',
      'pod created',
      'RFP',
      'bid',
      'node Ready',
      'pod Running',
      'log line read back',
      'pod deleted',
      'guest gone',
      'no node',
      'application deployed',
      'line saved over HTTPS',
      'cluster hibernating',
      'no node and no process',
      'next request answered',
    ]);
    expect(traces()).toEqual([]);
  });

  it("runs beside the first, and takes none of the first's tokens", async () => {
    await sh(EBB, ['local', 'up', '--detach', ...FLAGS], { env: { EBBTIDE_ESO_DEFAULT: 'on' } });
    const second = await Stack.open(dir);
    cluster = await TestCluster.create(second, 'kept');
    await cluster.apply(deployment('app', 1));
    await cluster.kubectl('rollout', 'status', 'deployment/app', '--timeout=120s');
    expect(await first.ebbJson('cluster', 'list')).toEqual([]);
    expect((await second.http('GET', '/v1/clusters', { token: first.env['EBB_TOKEN'] })).status).toBe(401);
    expect(dirname((await sh('sh', ['-c', 'command -v helm'], { env: second.env })).trim())).toBe(
      folder.run('bin'),
    );
  });

  it('asks for ESO for every cluster, says that it is missing and how to get it, and stores secrets', async () => {
    await cluster.untilCondition('ExternalSecretsReady', {
      reason: 'NotConfigured',
      message: expect.stringMatching(
        /github\.com\/external-secrets.*EBBTIDE_EXTERNAL_SECRETS.*EBBTIDE_ESO_BUNDLE/,
      ),
    });
    await cluster.stack.ebb('secret', 'set', 'kept', 'app', 'pin=007');
  });

  it('is backed up while it runs, and is not restored over or from half a file', async () => {
    await sh(EBB, ['local', 'backup', '--dir', dir, '-o', BACKUP, ...KEY]);
    const restore = (file: string, to: string) =>
      sh(EBB, ['local', 'restore', '-f', file, '--dir', to, ...KEY]);
    await expect(restore(BACKUP, dir)).rejects.toThrow('--dir must be a folder with no stack');
    fs.writeFileSync(`${BACKUP}.half`, fs.readFileSync(BACKUP).subarray(0, 70_000));
    await expect(restore(`${BACKUP}.half`, restoredDir)).rejects.toThrow('truncated or was altered');
    expect(fs.existsSync(restoredDir)).toBe(false);
  });

  it('goes down with a node running, and leaves no process, mount, interface or cgroup', async () => {
    const guests = await cluster.guests();
    expect(traces(guests)).toContain(`sbx${guests[0].id}`);
    await down();
    await eventually(() => expect(traces(guests)).toEqual([]), 10_000);
    expect(JSON.parse(await sh(EBB, ['local', 'ps', '--dir', dir, '-o', 'json']))).toEqual([]);
    expect(await first.ebbJson('local', 'ps')).toHaveLength(14);
  });

  it('comes up again with its data, and the old kubeconfig works at once', async () => {
    await sh(EBB, ['local', 'up', '--detach', ...FLAGS]);
    expect((await cluster.get('deployments')).items).toHaveLength(1);
    expect(await cluster.stack.ebb('secret', 'get', 'kept', 'app', 'pin')).toBe('007');
    await eventually(async () =>
      expect((await cluster.get('pods')).items).toMatchObject([
        { spec: { nodeName: 'kept-node2' }, status: { phase: 'Running' } },
      ]),
    );
    expect((await cluster.claims()).map(({ status }) => status.phase)).toEqual(['Released', 'Running']);
  });

  it('goes down whole even after its supervisor was killed', async () => {
    const guests = await cluster.guests();
    process.kill(folder.supervisor('user').pid()!, 'SIGKILL');
    await down();
    await eventually(() => expect(traces(guests)).toEqual([]), 10_000);
  });

  it("is restored in another folder, where the old kubeconfig works, and takes in the first's cluster", async () => {
    const file = join(parent, 'cluster.backup');
    const backUpOnFirst = async () => {
      const moved = await TestCluster.create(first, 'moved');
      await moved.kubectl('create', 'secret', 'generic', 'pin', '--from-literal=pin=sesame');
      await first.ebb('cluster', 'down', 'moved', '--wait');
      await first.ebb('cluster', 'backup', 'moved', '-o', file, ...KEY);
      await moved.delete();
    };
    await sh(EBB, ['local', 'restore', '-f', BACKUP, '--dir', restoredDir, ...KEY]);
    await Promise.all([
      // The first bidder is left out for a while, since its guest is lost.
      sh(EBB, ['local', 'up', '--detach', '--no-egress', '--bidders', '2', '--dir', restoredDir]),
      backUpOnFirst(),
    ]);
    const restored = await Stack.open(restoredDir);
    expect(await restored.ebb('secret', 'get', 'kept', 'app', 'pin')).toBe('007');
    await restored.ebb('cluster', 'restore', 'moved', '-f', file, '--wait', ...KEY);
    const moved = await TestCluster.open(restored, 'moved');
    expect((await moved.get('secret', 'pin')).data).toEqual({ pin: btoa('sesame') });
    const old = ['--kubeconfig', cluster.kubeconfig];
    await eventually(async () =>
      expect((await moved.get('pods', ...old)).items).toMatchObject([
        { spec: { nodeName: 'kept-node2' }, status: { phase: 'Running' } },
      ]),
    );
    expect((await restored.api.listNodes('kept')).map(({ status }) => status.phase)).toEqual([
      'Lost',
      'Running',
    ]);
  });
});
