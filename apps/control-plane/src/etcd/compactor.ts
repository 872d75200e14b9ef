import { Hosting } from '@ebbtide/hosting';
import { messageOf, refOf } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { HISTORY_MS } from './history';
import { SharedEtcd } from './shared-etcd';

/** Compacts each shared etcd. API servers' own compaction is off, since it would affect all the other clusters. */
@Injectable()
export class Compactor implements OnLeading {
  /** By endpoint, each etcd's revision at the last run. The next run compacts up to it, so watches have time to pass it. */
  private readonly lastRevisions = new Map<string, string>();

  constructor(
    private readonly hosting: Hosting,
    private readonly etcd: SharedEtcd,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    void this.compactAll();
    setInterval(() => this.hosting.leadership.holds && void this.compactAll(), HISTORY_MS / 2).unref();
  }

  async compactAll(): Promise<void> {
    const ours = this.hosting.clusters.list().filter((cluster) => this.hosting.manages(refOf(cluster)));
    await Promise.all(
      [...new Set(ours.map(({ spec }) => spec.store))].map((store) =>
        this.compact(store).catch((error: unknown) =>
          this.log.warn({ store, error: messageOf(error) }, 'An etcd could not be compacted'),
        ),
      ),
    );
  }

  private async compact(store: string): Promise<void> {
    const history = await this.etcd.history({ store });
    const lastRevision = this.lastRevisions.get(store);
    // Record the new revision first, so that one that etcd rejects (as after a snapshot restore) is not retried.
    this.lastRevisions.set(store, await history.revision());
    if (lastRevision) await history.compact(lastRevision);
  }
}
