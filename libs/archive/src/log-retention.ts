import { KEPT_LOGS, type StoredLog } from '@ebbtide/sdk';

/** In a full cluster, a node that holds more than this share of a limit replaces its own logs. */
const NODE_SHARE = 1 / 4;

export function isExpired({ updatedAt }: StoredLog, now: number): boolean {
  return now - Date.parse(updatedAt) >= KEPT_LOGS.ageMs;
}

/** The logs to erase so that a cluster is within its limits. */
export function surplusOf(logs: StoredLog[], now: number): StoredLog[] {
  const kept = new Set(logs.filter((log) => !isExpired(log, now)));
  trim(kept, KEPT_LOGS.runs, (log) => `${log.nodeUid}/${log.podUid}/${log.container}`);
  evict(kept, KEPT_LOGS.clusterLogs, () => 1);
  evict(kept, KEPT_LOGS.clusterBytes, ({ bytes }) => bytes);
  return logs.filter((log) => !kept.has(log));
}

/** Keeps the last runs of each container. */
function trim(kept: Set<StoredLog>, count: number, containerOf: (log: StoredLog) => string): void {
  for (const runs of Map.groupBy(kept, containerOf).values())
    for (const log of runs.sort((a, b) => b.restart - a.restart).slice(count)) kept.delete(log);
}

/** Evicts the oldest logs. A node is untrusted, so it can push out others' logs only until it holds its share. */
function evict(kept: Set<StoredLog>, limit: number, sizeOf: (log: StoredLog) => number): void {
  const sum = (logs: StoredLog[]): number => logs.reduce((total, log) => total + sizeOf(log), 0);
  while (sum([...kept]) > limit) {
    const all = [...kept].filter((log) => sizeOf(log) > 0);
    const byNode = [...Map.groupBy(all, ({ nodeUid }) => nodeUid).values()];
    const largest = byNode.reduce((most, logs) => (sum(logs) > sum(most) ? logs : most));
    const candidates = sum(largest) > limit * NODE_SHARE ? largest : all;
    kept.delete(candidates.reduce((oldest, log) => (log.updatedAt < oldest.updatedAt ? log : oldest)));
  }
}
