import { expect } from '@jest/globals';
import type { TestCluster } from '../support/cluster';
import { CommitRecorder, expectAllCommits, POSTGRES, runSql } from '../support/postgres';
import { postgresImage } from '../support/postgres-image';
import type { Subject } from './subject';
import type { Work } from './work';

const COMMIT_PAUSE_MS = 150;

/** PostgreSQL on a durable volume, and a client that remembers each commit that was acknowledged. */
export class Database implements Subject {
  private constructor(
    private readonly cluster: TestCluster,
    private readonly client: CommitRecorder,
  ) {}

  static async deploy(cluster: TestCluster, work: Work) {
    await cluster.stack.ebb('image', 'load', cluster.name, (await postgresImage()).archive);
    await cluster.apply(POSTGRES);
    await cluster.untilReady('db-0');
    const client = new CommitRecorder(cluster, 0, COMMIT_PAUSE_MS);
    work.onStop(() => client.stop());
    await client.untilMore(1);
    let seen = 0;
    work.keep('commits', 1_000, async () => {
      expect(client.acknowledged.length).toBeGreaterThan(seen);
      seen = client.acknowledged.length;
    });
    return new Database(cluster, client);
  }

  verify() {
    return expectAllCommits(this.cluster, this.client.acknowledged);
  }

  async proveChecks() {
    const maintainIndex = (isOn: boolean) =>
      `update pg_index set indisready = ${isOn} where indexrelid = 'by_payload'::regclass`;
    const unindexed = "insert into commits values (0, 'unindexed')";
    await runSql(this.cluster, maintainIndex(false), unindexed, maintainIndex(true));
    await expect(this.verify()).rejects.toThrow('lacks matching index tuple');
    const last = this.client.acknowledged.at(-1)!;
    await runSql(this.cluster, `delete from commits where id = ${last}`);
    await expect(this.verify()).rejects.toMatchObject({ matcherResult: { actual: [last] } });
  }

  summary() {
    return `Acknowledged by PostgreSQL: ${this.client.acknowledged.length} commits`;
  }
}
