# Nothing is bundled, and every option is on.
publicHost: ebbtide.example.com
image:
  registry: registry.example.com/ebbtide
  pullSecrets: [registry]
accounts: [did:web:tenant.example.com]
market:
  bidders: [did:web:bidder.example.com]
tls:
  existingSecret: ebbtide-example-com
ingress:
  domain: example.net
  tls: { existingSecret: wildcard-example-net }
  acme: { directory: 'https://acme.example.com/directory', email: ops@example.com, caSecret: acme-ca }
  dnsServers: ['192.0.2.53:53', '[2001:db8::53]:53']
  requestHold: 2m
settings:
  SCALE_HOLD: 5m
  SCALE_MAX_NODES: 20
shapes:
  - { name: standard, cpu: 2, memory: 4Gi, pods: 40, pricePerHour: 20 }
auditPolicy:
  apiVersion: audit.k8s.io/v1
  kind: Policy
  rules: [{ level: Metadata }]
nats:
  external: { url: 'tls://nats.example.com:4222', existingSecret: nats-users }
etcd:
  external: { url: 'https://etcd.example.com:2379', existingSecret: etcd-admin, ranges: [10.1.0.0/28] }
vault:
  external: { url: 'https://vault.example.com', existingSecret: vault-token, ranges: [10.2.0.0/28] }
monitoring:
  serviceMonitor: true
  alerts: true
  dashboard: true
