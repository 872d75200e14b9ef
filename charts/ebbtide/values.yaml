# Required. The host name or IPv4 address at which tenants and guests reach the Service `ebbtide`.
publicHost: ''

image:
  # Required. Where `npm run images` pushed to, such as registry.example.com/ebbtide.
  registry: ''
  # The default is the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# Your own DID. It manages the other accounts, and endorses them on the market.
operator: ''
# Who may sign in. listed: the DIDs in `accounts`. vouched: also those that `accountVouchers` vouch for. open: anyone.
admission: listed
accounts: []
# The DIDs whose vouches admit an account. If it is empty, the operator's vouches do.
accountVouchers: []

market:
  # Lists of DIDs: trusted bidders, bidders that are never asked, and accounts whose vouches make a bidder trusted.
  bidders: []
  deniedBidders: []
  vouchers: []
  relays: []
  # Jetstream or firehose URLs that announce bidders' records, such as wss://jetstream.example.com/subscribe.
  streams: []
  plcUrl: https://plc.directory
  # Private address ranges that may be called through a URL from a market record or a DID document.
  allowedRanges: []

# Settings of docs/settings.md, without `EBBTIDE_`. values.schema.json lists those that can be given.
settings:
  WAKE_CONCURRENCY: 16

# The VM sizes that can be rented. Empty means the three default shapes.
shapes: []
# Objects that are applied to each tenant cluster. Empty means the default manifest.
bootstrap: []
# An audit.k8s.io/v1 Policy. With one, each cluster has an audit log.
auditPolicy: {}

# The Service `ebbtide`. A load balancer in front of it must pass TCP through, without terminating TLS.
expose:
  # With NodePort, the ports below are also used as the node ports.
  type: LoadBalancer
  port: 443
  tunnelPort: 8444
  # Serve STUN, so that nodes can learn their public address. Without it and without settings.STUN_ADDRESS, all
  # traffic between nodes is relayed.
  stun: true
  # The Service `ebbtide-stun`, with one UDP port. It needs no DNS name, since the gateway tells nodes its address.
  stunService:
    # Empty means the same as expose.type.
    type: ''
    # The host name or IPv4 address at which guests reach it. Empty means its load balancer's address, or publicHost
    # if it has another type.
    host: ''
    # 0 means 3478. With NodePort, the port is also used as the node port, and 0 lets Kubernetes choose that.
    port: 0
    # Those of expose.annotations are not copied. The default is for AWS, whose classic load balancers have no UDP.
    annotations: { service.beta.kubernetes.io/aws-load-balancer-type: nlb }
  # Local keeps clients' addresses, which STUN and the source ranges of load balancers need. It applies to
  # `ebbtide-stun` too.
  externalTrafficPolicy: Local
  annotations: {}

# For tenants' Services of type LoadBalancer. The ports are added to the Service `ebbtide`.
loadBalancers:
  # The range of public ports. Each port of a tenant's Service uses one.
  firstPort: 30500
  ports: 32
  # If every name below this domain resolves to publicHost, HTTP and TLS can share one port by host name.
  domain: ''
  sharedPort: 30480

tls:
  # A kubernetes.io/tls Secret for publicHost. Without one, the installation makes a CA of its own.
  existingSecret: ''
  # Set this if the certificate's CA is not publicly trusted. The Secret must then have a ca.crt.
  privateCa: false
  # The gateway gets a publicly trusted certificate by ACME. See docs/guides/certificates.md.
  acme:
    # The directory URL of the ACME server. Setting it accepts that server's terms.
    directory: ''
    # The contact address of the gateway's ACME account.
    email: ''
    # The name to certify. Empty means publicHost. If clients already pin the private CA, give a second name.
    host: ''
    # Certify publicHost although clients pin the private CA. They stop working.
    replacesCa: false

# For tenants' Ingresses. See docs/guides/ingress-setup.md.
ingress:
  # Each Ingress gets a host name below this domain. Use another registered domain than that of publicHost. Without
  # a domain, no Ingress is served.
  domain: ''
  tls:
    # A kubernetes.io/tls Secret with a wildcard certificate for the domain. Without one, the installation's own CA
    # issues it, which browsers do not trust.
    existingSecret: ''
  # The Service `ebbtide-ingress`. A load balancer in front of it must pass TCP through, without terminating TLS.
  service:
    # Empty means the same as expose.type. With NodePort, the ports below are also used as the node ports.
    type: ''
    httpPort: 80
    httpsPort: 443
    # Local keeps clients' addresses, which X-Forwarded-For and the limit on connections for each address need.
    externalTrafficPolicy: Local
    annotations: {}
  acme:
    # The directory URL of the ACME server that certifies tenants' own domains. Setting it accepts that server's terms.
    directory: ''
    # The contact address of the installation's ACME account.
    email: ''
    # A Secret with the ca.crt of the ACME server's own certificate, if that is not publicly trusted.
    caSecret: ''
  # The resolvers that are asked for tenants' domain tokens, each as address:port. Empty means the hosting cluster's DNS.
  dnsServers: []
  # How long a request to an Ingress, or a connection to a load balancer, waits for a ready pod.
  requestHold: 5m

# Each of the chart's pods asks for more CPU than one control plane does, so that a full node does not starve it.
services:
  gateway:
    replicas: 2
    resources: { requests: { cpu: 500m, memory: 192Mi }, limits: { memory: 2Gi } }
  control-plane:
    replicas: 2
    resources: { requests: { cpu: 300m, memory: 128Mi }, limits: { memory: 2Gi } }
  scaler:
    replicas: 2
    resources: { requests: { cpu: 200m, memory: 128Mi }, limits: { memory: 2Gi } }
  node-market:
    replicas: 2
    resources: { requests: { cpu: 200m, memory: 128Mi }, limits: { memory: 1Gi } }
  cloud-controller:
    replicas: 2
    resources: { requests: { cpu: 200m, memory: 128Mi }, limits: { memory: 1Gi } }
  secrets:
    replicas: 2
    resources: { requests: { cpu: 200m, memory: 128Mi }, limits: { memory: 1Gi } }

# For every pod of the chart itself. Those that run Ebbtide's own images also select x86-64 nodes.
placement:
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty means the chart's own class, ebbtide. It should rank above the control planes'.
  priorityClassName: ''
  podAnnotations: {}

# The pods of tenants' control planes, External Secrets Operators and volume servers. They run only on x86-64 nodes.
controlPlanes:
  # The registry with the images of kube-apiserver, kube-controller-manager and kube-scheduler.
  registry: registry.k8s.io
  # Image tags by minor version, in place of those in generated/catalogue.json. An empty tag withdraws a version. A
  # version is offered only if it has a tag, and a node bundle in the gateway's image.
  versions: {}
  resources:
    kube-apiserver: { requests: { cpu: 70m, memory: 320Mi }, limits: { cpu: '2', memory: 4Gi } }
    kube-controller-manager: { requests: { cpu: 15m, memory: 64Mi }, limits: { cpu: '1', memory: 2Gi } }
    kube-scheduler: { requests: { cpu: 10m, memory: 32Mi }, limits: { cpu: '1', memory: 1Gi } }
    # It buffers a cluster's largest list in memory. The API server waits for it, so it needs a similar CPU request.
    etcd-proxy: { requests: { cpu: 45m, memory: 32Mi }, limits: { cpu: '1', memory: 2Gi } }
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ''
  runtimeClassName: ''
  # More objects for each account's namespace: NetworkPolicies, ResourceQuotas, LimitRanges and Secrets.
  homeObjects: []
  # Names of Secrets in each account's namespace. Control planes and volume servers pull from image.registry with them.
  pullSecrets: []

externalSecrets:
  enabled: true
  # Empty means the image in generated/catalogue.json.
  image: ''
  # The URL of its CRDs, ending in #sha256=HASH. They are fetched when the first cluster needs them. Empty means the
  # URL in generated/catalogue.json.
  bundleUrl: ''
  # Or a ConfigMap that has them under the key crds.yaml. They fit in it only if they are compressed with gzip.
  bundleConfigMap: ''
  # Start it even where NetworkPolicies are not enforced. A tenant's secret store can then call into this cluster's network.
  allowUnconfined: false
  resources: { requests: { cpu: 10m, memory: 64Mi }, limits: { memory: 512Mi } }

# Tenants' durable volumes. Each has a PersistentVolumeClaim in its account's namespace, and a server while attached.
volumes:
  # The class of those PVCs. It must support ReadWriteOncePod, and should allow expansion. Empty means the default class.
  storageClass: ''
  # The resources of each volume server.
  resources: { requests: { cpu: 20m, memory: 96Mi }, limits: { memory: 512Mi } }

nats:
  # Empty means the image in generated/catalogue.json.
  image: ''
  replicas: 3
  resources: { requests: { cpu: 150m, memory: 32Mi }, limits: { memory: 512Mi } }
  external:
    # If this is set, the chart does not install NATS.
    url: ''
    # A Secret with a key for each service, which holds the password of the NATS user of that name.
    existingSecret: ''
    # The user as which the control-plane service connects: gateway, or control-plane once NATS has such a user.
    controlPlaneUser: gateway
    # Whether that Secret has a ca.crt too.
    privateCa: false

etcd:
  # Empty means the image in generated/catalogue.json. Another must be of etcd 3.5.33 or a later 3.5.
  image: ''
  # 1, 3 or 5. It can't be changed later.
  replicas: 3
  resources: { requests: { cpu: 200m, memory: 256Mi }, limits: { memory: 8Gi } }
  storage: { size: 20Gi, storageClass: '' }
  external:
    # If this is set, the chart does not install etcd.
    url: ''
    # A Secret with ca.crt and ca.key of the CA that etcd trusts for clients and that signed its own certificate, and
    # the password of its user root.
    existingSecret: ''
    # etcd's address ranges, which the NetworkPolicies let tenants' control planes reach.
    ranges: []

vault:
  # Empty means the image in generated/catalogue.json. Vault is under the Business Source License 1.1, which is not
  # an open-source licence.
  image: ''
  resources: { requests: { cpu: 200m, memory: 256Mi }, limits: { memory: 2Gi } }
  storage: { size: 5Gi, storageClass: '' }
  external:
    # If this is set, the chart does not install a vault.
    url: ''
    # A Secret with the vault's token.
    existingSecret: ''
    # Whether that Secret has a ca.crt too.
    privateCa: false
    # The vault's address ranges, which the NetworkPolicies let tenants' External Secrets Operators reach.
    ranges: []

# Keeps audit logs, tenants' own images, and stored backups, which hold the data of tenants' volumes too.
# Size its storage for that at the first install, or expand its PersistentVolumeClaim later.
archive:
  resources: { requests: { cpu: 150m, memory: 64Mi }, limits: { memory: 512Mi } }
  storage: { size: 20Gi, storageClass: '' }

# The Deployment that generates the installation's keys and certificates, and unseals the bundled vault.
keeper:
  resources: { requests: { cpu: 150m, memory: 64Mi }, limits: { memory: 256Mi } }

networkPolicy:
  enabled: true

# serviceMonitor and alerts need the Prometheus Operator's CRDs. The alerts need the metrics that serviceMonitor collects.
monitoring:
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label grafana_dashboard.
  dashboard: false
  labels: {}

# A self-contained market for trying Ebbtide: an atproto PLC directory, a PDS with one account, and a privileged bidder.
trial:
  enabled: false
  # Whether guests may reach addresses outside private ranges, such as image registries.
  guestEgress: true
  # The resources of the PLC directory and the PDS.
  resources: { requests: { cpu: 500m, memory: 256Mi }, limits: { memory: 1Gi } }
  storage: { size: 1Gi, storageClass: '' }
