import { Versions } from '@ebbtide/clusters';
import { Hosting } from '@ebbtide/hosting';
import { isAsleep, versionOf, type Cluster } from '@ebbtide/sdk';
import { countByState, counter, gauge, histogram, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';

const wakeSeconds = histogram('wake_seconds', "From a sleeping cluster's first use until it is Ready", []);
const hibernationWakes = counter('hibernation_wakes_total', 'Wakes from hibernation', ['cause']);

/** Only the leader exports these metrics, so that summing them over replicas counts each cluster once. */
@Injectable()
export class ClusterMetrics implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly versions: Versions,
  ) {}

  onLeading(): void {
    const { clusters } = this.hosting;
    const stateOf = ({ status }: Cluster): string => (status.reason ?? status.phase).toLowerCase();
    countByState('clusters', 'Clusters', 'state', () => clusters.list().map(stateOf));
    gauge(
      'clusters_by_version',
      'Clusters by Kubernetes minor version, and whether its support has ended',
      ['version', 'ended'],
      (set) => {
        const byVersion = Map.groupBy(clusters.list(), versionOf);
        for (const { version, ended } of this.versions.reports(this.hosting.clock.now()))
          set({ version, ended: String(ended) }, byVersion.get(version)?.length ?? 0);
      },
    );
    const waking = new Map<string, () => void>();
    clusters.onChange((cluster, { previous, deleted }) => {
      const { id } = cluster.spec;
      const [wake] = cluster.status.wakes ?? [];
      if (previous && wake && wake.at !== previous.status.wakes?.[0]?.at)
        hibernationWakes.inc({ cause: wake.cause });
      if (previous && isAsleep(previous) && cluster.status.phase === 'Initializing')
        waking.set(id, wakeSeconds.startTimer());
      if (cluster.status.phase === 'Ready') waking.get(id)?.();
      if (deleted || cluster.status.phase !== 'Initializing') waking.delete(id);
    });
  }
}
