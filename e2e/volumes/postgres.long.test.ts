import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defaultMinor } from '@ebbtide/toolchain';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import {
  CommitRecorder,
  expectAllCommits,
  nodeOfDatabase,
  POSTGRES,
  untilMovedFrom,
} from '../support/postgres';
import { postgresImage } from '../support/postgres-image';
import { eventually, kill, sh } from '../support/shell';
import { EBB, Stack } from '../support/stack';
import { serverPidsOf } from '../support/volumes';

const stack = await Stack.open();
const scratch = fs.mkdtempSync(join(tmpdir(), 'ebbtide-postgres-'));
const key = ['--key-file', join(scratch, 'key')];
let cluster: TestCluster;
let client: CommitRecorder;

const imageIn = ({ folder }: Stack) => folder.run('guest-cache/images/postgres.tar');

async function up(dir: string) {
  await sh(EBB, [
    'local',
    'up',
    '--detach',
    '--no-egress',
    '--bidders',
    '2',
    '--dir',
    dir,
    '--kubernetes',
    `1.33,${defaultMinor()}`,
  ]);
  const started = await Stack.open(dir);
  fs.copyFileSync((await postgresImage()).archive, imageIn(started));
  return started;
}

beforeAll(async () => {
  fs.copyFileSync((await postgresImage()).archive, imageIn(stack));
  cluster = await TestCluster.create(stack, 'postgres', '--hold', '0', '--version', '1.32');
  await cluster.apply(POSTGRES);
  client = new CommitRecorder(cluster);
  await client.untilMore();
});
afterAll(async () => {
  await client.stop();
  fs.rmSync(imageIn(stack));
  await cluster.delete();
  for (const dir of ['second', 'third'])
    await sh(EBB, ['local', 'down', '--dir', join(scratch, dir)]).catch(() => undefined);
  fs.rmSync(scratch, { recursive: true });
});

describe('PostgreSQL keeps every acknowledged commit, and pg_amcheck is clean, after', () => {
  const events: Record<string, () => Promise<unknown>> = {
    'a scale to zero': async () => {
      await cluster.kubectl('scale', 'statefulset/db', '--replicas=0');
      await cluster.untilNoNodes();
      await eventually(() => expect(serverPidsOf(cluster)).toEqual([]));
      // For the next event.
      await stack.ebb('cluster', 'set', cluster.name, '--node-lifetime', '90s');
      await cluster.kubectl('scale', 'statefulset/db', '--replicas=1');
      await cluster.untilClaim({ phase: 'Running' });
      await stack.ebb('cluster', 'set', cluster.name, '--node-lifetime', 'none');
    },
    "its node's expiry": async () => {
      await untilMovedFrom(cluster, 'postgres-node2');
      expect((await cluster.claims()).slice(1)).toMatchObject([
        { status: { drain: { mode: 'Evict' } } },
        { spec: { replaces: ['postgres-node2'] } },
      ]);
    },
    'kill -9 of its guest': async () => {
      const node = await nodeOfDatabase(cluster);
      await eventually(async () => expect(await cluster.guests()).toHaveLength(1));
      await kill((await cluster.guests())[0].pid);
      await untilMovedFrom(cluster, node);
    },
    '`ebb cluster down` and `up`': async () => {
      await stack.ebb('cluster', 'down', cluster.name, '--wait');
      expect(await cluster.guests()).toEqual([]);
      await stack.ebb('cluster', 'up', cluster.name, '--wait');
    },
    'an upgrade': async () => {
      const node = await nodeOfDatabase(cluster);
      await stack.ebb('cluster', 'upgrade', cluster.name, '--wait');
      await untilMovedFrom(cluster, node);
      expect((await cluster.lastClaim()).spec.version).toBe('1.33');
    },
  };

  it.each(Object.keys(events))('%s', async (event) => {
    await events[event]!();
    await client.untilMore();
    await expectAllCommits(cluster, client.acknowledged);
  });

  it('a restore, on another installation, of a backup that was taken while it committed', async () => {
    const file = join(scratch, 'cluster.backup');
    const before = [...client.acknowledged];
    await stack.ebb('cluster', 'backup', cluster.name, '-o', file, ...key);
    await client.stop();
    const second = await up(join(scratch, 'second'));
    await second.ebb('cluster', 'restore', 'moved', '-f', file, '--wait', ...key);
    await expectAllCommits(await TestCluster.open(second, 'moved'), before);
  });

  it('a restore of that whole installation, which was backed up while it ran', async () => {
    const [file, from, to] = ['stack.backup', 'second', 'third'].map((name) => join(scratch, name)) as [
      string,
      string,
      string,
    ];
    const moved = await TestCluster.open(await Stack.open(from), 'moved');
    const later = new CommitRecorder(moved, 1_000_000);
    await later.untilMore();
    const before = [...later.acknowledged];
    await sh(EBB, ['local', 'backup', '--dir', from, '-o', file, ...key]).finally(() => later.stop());
    await sh(EBB, ['local', 'down', '--dir', from]);
    await sh(EBB, ['local', 'restore', '-f', file, '--dir', to, ...key]);
    await expectAllCommits(await TestCluster.open(await up(to), 'moved'), before);
  });
});
