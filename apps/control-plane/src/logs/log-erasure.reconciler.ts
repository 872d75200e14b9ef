import { Archive } from '@ebbtide/archive';
import { atStart, every, watch } from '@ebbtide/controller-kit';
import { Hosting, requestFor, type ClusterRequest } from '@ebbtide/hosting';
import { keepsLogs, refOf } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';

const EXPIRY_INTERVAL_MS = 3_600_000;
/** By then, every replica knows that the cluster keeps no logs, and the writes that it accepted before have ended. */
const SECOND_ERASURE_MS = 60_000;

/** Erases the logs of a cluster that stops keeping them, and all logs that are past their age. */
@Injectable()
export class LogErasureReconciler {
  /** The clusters whose second erasure is due. */
  private readonly erasedOnce = new Set<string>();

  constructor(hosting: Hosting, archive: Archive) {
    hosting.controller({
      name: 'log-erasure',
      for: watch(hosting.clusters, (cluster, { previous }) => {
        if (keepsLogs(cluster) || (previous && !keepsLogs(previous))) return false;
        this.erasedOnce.delete(cluster.spec.id);
        return requestFor(refOf(cluster));
      }),
      reconcile: async (id) => {
        const cluster = hosting.cluster(id);
        const isSecond = this.erasedOnce.has(id);
        if (!isSecond || (cluster && !keepsLogs(cluster))) await archive.eraseLogs(id);
        if (isSecond) return void this.erasedOnce.delete(id);
        this.erasedOnce.add(id);
        return { at: hosting.clock.now() + SECOND_ERASURE_MS };
      },
    });
    const all = (): ClusterRequest => ({ key: 'all', cluster: undefined });
    hosting.controller({
      name: 'log-expiry',
      watches: [atStart(all), every(EXPIRY_INTERVAL_MS, all)],
      reconcile: async () => void (await archive.expireLogs()),
    });
  }
}
