import type { Cluster, UsageReport, Volume } from '@ebbtide/sdk';

/** Adds the current size of each cluster's durable volumes. `clusters` are the account's existing clusters. */
export function withVolumeBytes(
  report: UsageReport,
  clusters: Cluster[],
  volumesOf: (clusterId: string) => Volume[],
): UsageReport {
  const rows = new Map(report.clusters.map((row) => [row.id, row]));
  const total = { ...report.total, volumeBytes: 0, volumeUsedBytes: 0 };
  for (const { metadata, spec } of clusters) {
    const sum = (field: 'capacity' | 'usedBytes'): number =>
      volumesOf(spec.id).reduce((bytes, { status }) => bytes + (status[field] ?? 0), 0);
    const [volumeBytes, volumeUsedBytes] = [sum('capacity'), sum('usedBytes')];
    if (volumeBytes === 0 && !rows.has(spec.id)) continue;
    const idle = { name: metadata.name, id: spec.id, deleted: false, nodeHours: 0, awakeHours: 0, cost: 0 };
    rows.set(spec.id, { ...(rows.get(spec.id) ?? idle), volumeBytes, volumeUsedBytes });
    total.volumeBytes += volumeBytes;
    total.volumeUsedBytes += volumeUsedBytes;
  }
  return { ...report, clusters: [...rows.values()].sort((a, b) => a.name.localeCompare(b.name)), total };
}
