import { Hosting } from '@ebbtide/hosting';
import { isAsleep, type Cluster } from '@ebbtide/sdk';
import { countByState, counter, histogram, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';

const wakeSeconds = histogram('wake_seconds', "From a sleeping cluster's first use until it is Ready", []);
const hibernationWakes = counter('hibernation_wakes_total', 'Wakes from hibernation', ['cause']);

/** Only the leader exports these metrics, so that summing them over replicas counts each cluster once. */
@Injectable()
export class ClusterMetrics implements OnLeading {
  constructor(private readonly hosting: Hosting) {}

  onLeading(): void {
    const { clusters } = this.hosting;
    const stateOf = ({ status }: Cluster): string => (status.reason ?? status.phase).toLowerCase();
    countByState('clusters', 'Clusters', 'state', () => clusters.list().map(stateOf));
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
