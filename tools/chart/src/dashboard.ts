const quantile = (share: number, name: string, by = ''): string =>
  `histogram_quantile(${share}, sum by (le${by}) (rate(${name}_bucket[$__rate_interval])))`;
const rate = (name: string, by: string): string => `sum by (${by}) (rate(${name}[$__rate_interval]))`;

const PANELS: [title: string, unit: string, query: string][] = [
  ['Clusters', 'short', 'max by (state) (ebbtide_clusters)'],
  ['Live NodeClaims', 'short', 'max by (phase) (ebbtide_claims{phase=~"Pending|Running|Draining"})'],
  ['Wake, 90th percentile', 's', quantile(0.9, 'ebbtide_wake_seconds')],
  ['NodeClaim to Ready, 90th percentile', 's', quantile(0.9, 'ebbtide_node_ready_seconds')],
  ['NodeClaims that ended', 'ops', rate('ebbtide_claims_ended_total', 'phase')],
  ['Overdue releases', 'short', 'max(ebbtide_releases_overdue)'],
  ['Requests', 'reqps', rate('ebbtide_requests_total', 'surface, status')],
  ['Tunnels', 'short', 'sum by (pod) (ebbtide_tunnels)'],
  ['Requests held for a pod', 'short', 'sum by (pod) (ebbtide_held_requests)'],
  ['ACME orders', 'ops', rate('ebbtide_acme_orders_total', 'outcome')],
  ['Commands that failed', 'ops', rate('ebbtide_commands_total{code!="ok"}', 'subject, code')],
  ['Reconciles that failed', 'ops', rate('ebbtide_passes_total{outcome="failed"}', 'component, queue')],
  ['Dependencies', 'bool_on_off', 'min by (component, dependency) (ebbtide_dependency_up)'],
  ['Memory', 'bytes', 'max by (component) (ebbtide_resident_memory_bytes)'],
  [
    'Event loop delay, 90th percentile',
    's',
    quantile(0.9, 'ebbtide_event_loop_delay_seconds', ', component'),
  ],
  ['Volumes', 'short', 'max by (state) (ebbtide_volumes)'],
  ['Stalled volumes', 'short', 'max(ebbtide_volumes_stalled)'],
  ['Volume bytes', 'bytes', 'max by (kind) (ebbtide_volume_bytes)'],
  ['Free disk space above the reserve', 'percentunit', 'min by (disk) (ebbtide_disk_room_ratio)'],
  [
    "Use of etcd's quota",
    'percentunit',
    'max(etcd_mvcc_db_total_size_in_bytes{job="ebbtide-etcd-peers"} / etcd_server_quota_backend_bytes{job="ebbtide-etcd-peers"})',
  ],
];

/** The Grafana dashboard. */
export function dashboard(): object {
  const datasource = { type: 'prometheus', uid: '${source}' };
  return {
    uid: 'ebbtide',
    title: 'Ebbtide',
    schemaVersion: 39,
    time: { from: 'now-6h', to: 'now' },
    templating: { list: [{ name: 'source', type: 'datasource', query: 'prometheus' }] },
    panels: PANELS.map(([title, unit, expr], index) => ({
      id: index + 1,
      type: 'timeseries',
      title,
      datasource,
      gridPos: { x: (index % 2) * 12, y: Math.floor(index / 2) * 8, w: 12, h: 8 },
      fieldConfig: { defaults: { unit }, overrides: [] },
      targets: [{ refId: 'A', datasource, expr, legendFormat: '__auto' }],
    })),
  };
}
