import { Hosting } from '@ebbtide/hosting';
import { messageOf, refOf } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Store } from './store';
import { HISTORY_MS } from '../storage/restriction';

/** Compacts each etcd that holds a cluster, which the API servers that share it must not do. */
@Injectable()
export class Compactor implements OnLeading {
  /** Each store's revision at the last pass. Lists and watches have until the next one to get past it. */
  private readonly marks = new Map<string, string>();

  constructor(
    private readonly hosting: Hosting,
    private readonly store: Store,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    void this.pass();
    setInterval(() => this.hosting.leadership.holds && void this.pass(), HISTORY_MS / 2).unref();
  }

  async pass(): Promise<void> {
    const ours = this.hosting.clusters.list().filter((cluster) => this.hosting.runs(refOf(cluster)));
    await Promise.all(
      [...new Set(ours.map(({ spec }) => spec.store))].map((store) =>
        this.compact(store).catch((error: unknown) =>
          this.log.warn({ store, error: messageOf(error) }, 'An etcd could not be compacted'),
        ),
      ),
    );
  }

  private async compact(store: string): Promise<void> {
    const history = await this.store.history({ store });
    const mark = this.marks.get(store);
    // First, so that a mark that etcd refuses, as after its restore from a snapshot, is not tried again.
    this.marks.set(store, await history.revision());
    if (mark) await history.compact(mark);
  }
}
