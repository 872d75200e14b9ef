import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import type { TestCluster } from './cluster';
import type { Installation } from './installation';
import { postgresImage } from './postgres-image';
import { eventually, patient, sh, start } from './shell';
import { pvc } from './volumes';

const { name: image, bin } = await postgresImage();
const LOGIN = ['-h', '127.0.0.1', '-U', 'postgres', '-d', 'postgres'];
const SCHEMA = `create extension if not exists amcheck;
create table if not exists commits (id bigint primary key, payload text not null);
create index if not exists by_payload on commits (md5(payload));`;

/** As a stock chart has it: a StatefulSet whose PVC names no class. */
export const POSTGRES = {
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { name: 'db' },
  spec: {
    serviceName: 'db',
    selector: { matchLabels: { app: 'db' } },
    volumeClaimTemplates: [pvc('data', '1Gi')],
    template: {
      metadata: { labels: { app: 'db' } },
      spec: {
        securityContext: { runAsUser: 999, fsGroup: 999, fsGroupChangePolicy: 'OnRootMismatch' },
        containers: [
          {
            name: 'db',
            image,
            env: [{ name: 'PGDATA', value: '/data/db' }],
            command: [
              'sh',
              '-c',
              `[ -e $PGDATA/PG_VERSION ] || initdb --locale=C -E UTF8 --data-checksums --auth=trust
              echo 'host all all all trust' >$PGDATA/pg_hba.conf
              chmod 700 $PGDATA; rm -f $PGDATA/postmaster.pid; exec postgres -c listen_addresses=0.0.0.0 -c shared_buffers=16MB`,
            ],
            // The signal that its official image asks for.
            lifecycle: { preStop: { exec: { command: ['pg_ctl', 'stop', '-m', 'fast'] } } },
            readinessProbe: {
              exec: { command: ['pg_isready', '-h', '127.0.0.1'] },
              periodSeconds: 1,
              timeoutSeconds: 5,
            },
            volumeMounts: [{ name: 'data', mountPath: '/data' }],
          },
        ],
      },
    },
  },
};

type Cluster = TestCluster<Installation>;

/** Calls the database from this machine, through `kubectl port-forward`. */
async function connected<T>(cluster: Cluster, work: (login: string[]) => Promise<T>) {
  const forward = cluster.startKubectl([
    'port-forward',
    'pod/db-0',
    ':5432',
    '--address=127.0.0.1',
    '--pod-running-timeout=2s',
  ]);
  try {
    const port = await Promise.race([
      once(createInterface(forward.child.stdout), 'line').then(([line]) => /:(\d+) /.exec(line)![1]!),
      forward.done.then(({ stderr }) => Promise.reject(new Error(stderr))),
    ]);
    return await work([...LOGIN, '-p', port]);
  } finally {
    await forward.stop();
  }
}

/** A client outside the cluster that keeps committing, and records each commit that was acknowledged. */
export class CommitRecorder {
  readonly acknowledged: number[] = [];
  private stopped = false;
  private readonly running: Promise<void>;

  constructor(
    private readonly cluster: Cluster,
    private sent = 0,
    private readonly pauseMs = 20,
  ) {
    this.running = this.run();
  }

  async untilMore(count = 50) {
    const goal = this.acknowledged.length + count;
    await eventually(() => expect(this.acknowledged.length).toBeGreaterThanOrEqual(goal), 280_000);
  }

  async stop() {
    this.stopped = true;
    await this.running;
  }

  private async run() {
    while (!this.stopped)
      await connected(this.cluster, (login) => this.commit(login)).then(
        () => sleep(500),
        () => sleep(1_000),
      );
  }

  private async commit(login: string[]) {
    const psql = spawn(join(bin, 'psql'), [...login, '-qAtX', '-v', 'ON_ERROR_STOP=1'], {
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    const silence = setTimeout(() => psql.kill('SIGKILL'), patient(15_000));
    // The second statement runs only if the first one's commit was acknowledged.
    const next = () =>
      psql.stdin.write(
        `insert into commits values (${++this.sent}, repeat(md5(random()::text), 20));\n\\echo ${this.sent}\n`,
      );
    psql.stdin.on('error', () => undefined).write(`${SCHEMA}\n`);
    next();
    for await (const line of createInterface(psql.stdout)) {
      this.acknowledged.push(Number(line));
      silence.refresh();
      await sleep(this.pauseMs);
      if (this.stopped) psql.stdin.end();
      else next();
    }
    clearTimeout(silence);
  }
}

/** Runs each statement in a transaction of its own, and resolves to what they print. */
export function runSql(cluster: Cluster, ...statements: string[]) {
  const args = ['-qAtX', '-v', 'ON_ERROR_STOP=1', ...statements.flatMap((statement) => ['-c', statement])];
  return connected(cluster, (login) => sh(join(bin, 'psql'), [...login, ...args]));
}

/** Every acknowledged commit is there, and `pg_amcheck` finds nothing wrong. */
export async function expectAllCommits(cluster: Cluster, acknowledged: readonly number[]) {
  const expected = [...acknowledged];
  expect(expected.length).toBeGreaterThan(0);
  const ids = await eventually(() => runSql(cluster, 'select id from commits'), 180_000);
  const present = new Set(ids.split('\n').map(Number));
  expect(expected.filter((id) => !present.has(id))).toEqual([]);
  const checked = await connected(
    cluster,
    (login) => start(join(bin, 'pg_amcheck'), [...login, '--heapallindexed']).done,
  );
  expect(checked).toEqual({ code: 0, stdout: '', stderr: '' });
}

/** Waits until the database is Ready on another node. */
export function untilMovedFrom(cluster: Cluster, node: string) {
  return eventually(async () => {
    const { spec, status } = await cluster.get('pod', 'db-0');
    expect(spec.nodeName).not.toBe(node);
    expect(status.containerStatuses[0].ready).toBe(true);
  }, 280_000);
}

export async function nodeOfDatabase(cluster: Cluster): Promise<string> {
  return (await cluster.get('pod', 'db-0')).spec.nodeName;
}
