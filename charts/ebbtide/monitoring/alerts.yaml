groups:
  - name: ebbtide
    rules:
      - alert: EbbtideNoLeader
        expr: sum by (component) (ebbtide_leader) < 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.component }} holds its Lease, so its controllers do not run.
      - alert: EbbtideServiceAbsent
        expr: (count(count by (component) (ebbtide_leader)) or vector(0)) < 6
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: At least one of the six services has no replica that can be scraped.
      - alert: EbbtideDependencyDown
        expr: max by (component, dependency) (ebbtide_dependency_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.dependency }} does not serve {{ $labels.component }}. Its /readyz and its log say why.'
      - alert: EbbtideReleaseOverdue
        expr: max(ebbtide_releases_overdue) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A bidder has not confirmed a release, so a guest may still run and cost money.
      - alert: EbbtideReleaseAwaitsSignIn
        expr: max(ebbtide_releases_awaiting_sign_in) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A guest can't be released until its owner signs in again. `ebb account list` shows who.
      - alert: EbbtideAuthorizationsExpiring
        expr: max(ebbtide_authorizations_expiring) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} accounts lose their nodes within days unless they sign in again. `ebb doctor` names them.'
      - alert: EbbtideGatewayCertificateFailing
        expr: max(ebbtide_gateway_certificate_failing) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The gateway's certificate can't be obtained or renewed by ACME. `ebb doctor` says why, and when it expires.
      - alert: EbbtideClustersFailing
        expr: max(ebbtide_clusters{state="failing"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The control planes of {{ $value }} clusters do not start. Each one's status.message says why.
      - alert: EbbtideDiskFillingUp
        expr: min by (disk) (ebbtide_disk_room_ratio) < 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A disk that holds {{ $labels.disk }} has less than 10% free above its reserve. Grow it or free some space before writes stop.
      - alert: EbbtideEtcdFillingUp
        expr: max(etcd_mvcc_db_total_size_in_bytes{job="ebbtide-etcd-peers"} / etcd_server_quota_backend_bytes{job="ebbtide-etcd-peers"}) > 0.75
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The etcd that all clusters share has used {{ $value | humanizePercentage }} of its quota. At the quota, every cluster's writes stop.
      - alert: EbbtideEtcdAlmostFull
        expr: max(etcd_mvcc_db_total_size_in_bytes{job="ebbtide-etcd-peers"} / etcd_server_quota_backend_bytes{job="ebbtide-etcd-peers"}) > 0.9
        labels: { severity: critical }
        annotations:
          summary: The etcd that all clusters share has used {{ $value | humanizePercentage }} of its quota. Delete data and defragment it now.
      - alert: EbbtideVolumesStalled
        expr: max(ebbtide_volumes_stalled) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} volumes can't be written, so their pods are stalled. Each Volume's status.problem says why."
      - alert: EbbtideRentalsFailing
        expr: sum(increase(ebbtide_claims_ended_total{phase=~"Declined|Failed"}[30m])) > 3 + sum(increase(ebbtide_node_ready_seconds_count[30m]))
        labels: { severity: warning }
        annotations:
          summary: Most NodeClaims end without a node.
      - alert: EbbtideSlowWakes
        expr: histogram_quantile(0.9, sum by (le) (rate(ebbtide_wake_seconds_bucket[30m]))) > 30
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One wake in ten takes longer than kubectl waits for discovery.
      - alert: EbbtideAcmeOrdersFailing
        # One host that the server refuses is ordered at most eight times in six hours, and is its tenant's concern.
        expr: sum(increase(ebbtide_acme_orders_total{outcome!="issued"}[6h])) > 10 + (sum(increase(ebbtide_acme_orders_total{outcome="issued"}[6h])) or vector(0))
        labels: { severity: warning }
        annotations:
          summary: Most orders of certificates for tenants' domains fail. Each Domain's status.acmeFailure says why.
