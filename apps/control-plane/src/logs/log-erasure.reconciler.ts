import { Archive } from '@ebbtide/archive';
import { atStart, every, watch } from '@ebbtide/controller-kit';
import { Hosting, requestFor, type ClusterRequest } from '@ebbtide/hosting';
import { keepsLogs, refOf } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';

const EXPIRY_INTERVAL_MS = 3_600_000;

/** Erases the logs of a cluster that stops keeping them, and all logs that are past their age. */
@Injectable()
export class LogErasureReconciler {
  constructor(hosting: Hosting, archive: Archive) {
    hosting.controller({
      name: 'log-erasure',
      for: watch(
        hosting.clusters,
        (cluster, { previous }) =>
          !keepsLogs(cluster) && (!previous || keepsLogs(previous)) && requestFor(refOf(cluster)),
      ),
      reconcile: async (id) => void (await archive.eraseLogs(id)),
    });
    const all = (): ClusterRequest => ({ key: 'all', cluster: undefined });
    hosting.controller({
      name: 'log-expiry',
      watches: [atStart(all), every(EXPIRY_INTERVAL_MS, all)],
      reconcile: async () => void (await archive.expireLogs()),
    });
  }
}
