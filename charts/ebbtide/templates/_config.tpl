{{/* The files in /etc/ebbtide. */}}
{{- define "ebbtide.files" -}}
{{- $planes := .Values.controlPlanes -}}
{{- $images := dict -}}
{{- range $minor, $tag := include "ebbtide.versions" . | fromJson }}
{{- $programs := dict }}
{{- range $program := list "kube-apiserver" "kube-controller-manager" "kube-scheduler" }}
{{- $_ := set $programs $program (printf "%s/%s:%s" $planes.registry $program $tag) }}
{{- end }}
{{- $_ := set $images $minor $programs }}
{{- end }}
{{- $spec := dict "imagePullSecrets" list "nodeSelector" (include "ebbtide.onAmd64" $planes.nodeSelector | fromJson) }}
{{- range $field, $value := pick $planes "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
{{- if $value }}{{ $_ := set $spec $field $value }}{{ end }}
{{- end }}
{{- range $planes.pullSecrets }}
{{- $_ := set $spec "imagePullSecrets" (append $spec.imagePullSecrets (dict "name" .)) }}
{{- end }}
{{- $volumes := pick (include "ebbtide.image" (list . "services") | fromYaml) "image" }}
{{- with (.Values.volumes).storageClass }}{{ $_ := set $volumes "storageClass" . }}{{ end }}
{{- /* `helm upgrade --reuse-values` does not add the defaults of a program that is new. */}}
{{- $volumeServer := default (fromYaml "{ requests: { cpu: 20m, memory: 96Mi }, limits: { memory: 512Mi } }") (.Values.volumes).resources }}
{{- $etcdProxy := default (fromYaml "{ requests: { cpu: 45m, memory: 32Mi }, limits: { cpu: '1', memory: 2Gi } }") (get $planes.resources "etcd-proxy") }}
{{- $resources := merge (dict "external-secrets" .Values.externalSecrets.resources "volume-server" $volumeServer "etcd-proxy" $etcdProxy) $planes.resources -}}
kubeconfig: |
  apiVersion: v1
  kind: Config
  current-context: hosting
  contexts: [{ name: hosting, context: { cluster: hosting, user: pod } }]
  clusters:
    - name: hosting
      cluster:
        server: https://kubernetes.default.svc
        certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
  users: [{ name: pod, user: { tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token } }]
pods.json: {{ dict "images" $images "resources" $resources "spec" $spec "volumes" $volumes | toJson | quote }}
{{- with .Values.shapes }}
shapes.json: {{ dict "shapes" . | toJson | quote }}
{{- end }}
{{- with .Values.bootstrap }}
bootstrap.json: {{ dict "kind" "List" "items" . | toJson | quote }}
{{- end }}
{{- with .Values.auditPolicy }}
audit-policy.json: {{ toJson . | quote }}
{{- end }}
keeper.json: {{ include "ebbtide.keeperConfig" . | fromYaml | toJson | quote }}
{{- end }}

{{- define "ebbtide.keeperConfig" -}}
kubeconfig: /etc/ebbtide/kubeconfig
opsPort: 9090
namespace: {{ .Release.Namespace | quote }}
publicHost: {{ .Values.publicHost | quote }}
{{- $ingress := include "ebbtide.ingressValues" . | fromJson }}
{{- if and $ingress.domain (not $ingress.tls.existingSecret) }}
ingressDomain: {{ quote $ingress.domain }}
{{- end }}
{{- if not .Values.etcd.external.url }}
etcdUrl: {{ include "ebbtide.etcdUrl" . }}
{{- end }}
{{- if not .Values.vault.external.url }}
vaultUrl: {{ include "ebbtide.vaultUrl" . }}
{{- end }}
{{- end }}

{{/* One service's settings, without `EBBTIDE_`. A map says where in a Secret the value is, and an empty value is left out. */}}
{{- define "ebbtide.settings" -}}
{{- $root := index . 0 -}}
{{- $name := index . 1 -}}
{{- $values := $root.Values -}}
{{- $namespace := $root.Release.Namespace -}}
NAMESPACE: {{ quote $namespace }}
HOST_KUBECONFIG: /etc/ebbtide/kubeconfig
LISTEN: 0.0.0.0:{{ if eq $name "gateway" }}8443{{ else }}8080{{ end }}
OPS_LISTEN: 0.0.0.0:9090
DRAIN_TIMEOUT: 20s
NATS_URL: {{ include "ebbtide.natsUrl" $root }}
{{- with $values.nats.external }}
{{- if .url }}
{{- $user := ternary (default "gateway" .controlPlaneUser) $name (eq $name "control-plane") }}
NATS_USER: {{ $user }}
NATS_PASSWORD: { name: {{ quote .existingSecret }}, key: {{ $user }} }
NATS_CA_CERT: {{ if .privateCa }}/keys/nats/ca.crt{{ end }}
{{- else }}
NATS_CA_CERT: /keys/own/ca.crt
NATS_CERT: /keys/own/tls.crt
NATS_KEY: /keys/own/tls.key
{{- end }}
{{- end }}

{{- if has $name (list "gateway" "control-plane" "secrets") }}
RUNTIME: kubernetes
STATE_DIR: /tmp/state
PODS: /etc/ebbtide/pods.json
{{- end }}

{{- if has $name (list "gateway" "scaler" "node-market") }}
SHAPES: {{ if $values.shapes }}/etc/ebbtide/shapes.json{{ end }}
{{- /* The trial's bidder reserves each guest's disk on its hosting node. */}}
NODE_DISK: {{ if $values.trial.enabled }}2Gi{{ end }}
{{- end }}

{{- if has $name (list "gateway" "control-plane" "node-market") }}
{{- if and (eq $values.admission "vouched") (not (or $values.operator $values.accountVouchers $values.trial.enabled)) }}
{{- fail "admission can be vouched only with operator or accountVouchers." }}
{{- end }}
ADMISSION: {{ $values.admission }}
{{- if $values.trial.enabled }}
OPERATOR_DID: { name: ebbtide-trial, key: account }
HANDLE_RESOLVER: {{ if eq $name "gateway" }}http://ebbtide-trial.{{ $namespace }}.svc:2583{{ end }}
PLC_URL: http://ebbtide-trial.{{ $namespace }}.svc:2582
ALLOWED_RANGES: {{ prepend $values.market.allowedRanges (include "ebbtide.privateRanges" $root) | join "," | quote }}
{{- else }}
OPERATOR_DID: {{ quote $values.operator }}
PLC_URL: {{ $values.market.plcUrl }}
ALLOWED_RANGES: {{ join "," $values.market.allowedRanges | quote }}
{{- end }}
{{- end }}

{{- with $values.loadBalancers }}
{{- if and .ports (has $name (list "gateway" "cloud-controller")) }}
LB_PORTS: {{ int .firstPort }}-{{ add .firstPort .ports -1 }}
LB_HOST: {{ if eq $name "cloud-controller" }}{{ quote $values.publicHost }}{{ end }}
{{- end }}
{{- if .domain }}
LB_SHARED_LISTEN: {{ if eq $name "gateway" }}0.0.0.0:8446{{ end }}
LB_SHARED_ADDRESS: {{ if eq $name "cloud-controller" }}{{ .domain }}:{{ int .sharedPort }}{{ end }}
{{- end }}
{{- end }}

{{ include "ebbtide.ingressSettings" . }}

{{- if has $name (list "gateway" "control-plane") }}
PUBLIC_URL: {{ include "ebbtide.publicUrl" $root }}
EGRESS_LISTEN: 0.0.0.0:8445
EGRESS_ADDRESS: ebbtide-egress.{{ $namespace }}.svc:8445
NODE_BUNDLES: /app/bundles
STORE_ENDPOINT: {{ include "ebbtide.etcdUrl" $root }}
AUDIT_POLICY: {{ if $values.auditPolicy }}/etc/ebbtide/audit-policy.json{{ end }}
{{- end }}

{{- if eq $name "control-plane" }}
ARCHIVE_URL: https://ebbtide-archive.{{ $namespace }}.svc:8443
ARCHIVE_TLS: /keys/own
STORE_CA_CERT: /keys/store/ca.crt
STORE_CA_KEY: /keys/store/ca.key
STORE_PASSWORD: { name: {{ default "ebbtide-store" $values.etcd.external.existingSecret | quote }}, key: password }
BOOTSTRAP: {{ if $values.bootstrap }}/etc/ebbtide/bootstrap.json{{ end }}
{{- end }}

{{- if eq $name "gateway" }}
CONTROL_PLANE_URL: https://ebbtide-control-plane.{{ $namespace }}.svc:8080
ACCOUNTS: {{ join "," $values.accounts | quote }}
ACCOUNT_VOUCHER_DIDS: {{ join "," $values.accountVouchers | quote }}
TLS_CERT: /keys/public/tls.crt
TLS_KEY: /keys/public/tls.key
TLS_CA: {{ if or (not $values.tls.existingSecret) $values.tls.privateCa }}/keys/public/ca.crt{{ end }}
{{- include "ebbtide.acmeSettings" $root }}
TUNNEL_LISTEN: 0.0.0.0:8444
TUNNEL_ADDRESS: "{{ $values.publicHost }}:{{ $values.expose.tunnelPort }}"
STUN_SERVICE: {{ if include "ebbtide.hasStunService" $root }}ebbtide-stun{{ end }}
REPLICA_ADDRESS: $(POD_IP):8445
HOME_MANIFEST: /keys/home/home.yaml
{{- end }}

{{- if eq $name "node-market" }}
{{- if $values.trial.enabled }}
MARKET_BIDDER_DIDS: { name: ebbtide-trial, key: bidder }
MARKET_URL: http://ebbtide-node-market.{{ $namespace }}.svc:8080
{{- else }}
MARKET_BIDDER_DIDS: {{ join "," $values.market.bidders | quote }}
{{- /* Bidders push bids only to a server whose certificate they trust, so this is not set with a private CA. */}}
MARKET_URL: {{ if not (include "ebbtide.hasPrivateCa" $root) }}{{ include "ebbtide.publicUrl" $root }}{{ end }}
{{- end }}
MARKET_DENY_BIDDER_DIDS: {{ join "," $values.market.deniedBidders | quote }}
MARKET_VOUCHER_DIDS: {{ join "," $values.market.vouchers | quote }}
MARKET_RELAYS: {{ join "," $values.market.relays | quote }}
MARKET_STREAMS: {{ join "," $values.market.streams | quote }}
{{- end }}

{{- if eq $name "secrets" }}
VAULT_URL: {{ include "ebbtide.vaultUrl" $root }}
{{- with $values.vault.external }}
VAULT_TOKEN: { name: {{ default "ebbtide-vault-token" .existingSecret | quote }}, key: token }
VAULT_CA_CERT: {{ if not .url }}/keys/own/ca.crt{{ else if .privateCa }}/keys/vault/ca.crt{{ end }}
{{- end }}
{{- with $values.externalSecrets }}
{{- if .enabled }}
ESO_IMAGE: {{ include "ebbtide.bundledImage" (list $root "externalSecrets") | quote }}
ESO_ALLOW_UNCONFINED: {{ if .allowUnconfined }}"true"{{ end }}
ESO_BUNDLE: {{ if .bundleConfigMap }}/eso/crds.yaml{{ else }}{{ .bundleUrl | default (include "ebbtide.catalogue" $root | fromJson).esoBundleUrl | quote }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{- range $setting, $value := $values.settings }}
{{ $setting }}: {{ toJson $value | trimAll "\"" | quote }}
{{- end }}
{{- end }}

{{/* The ports of the Service `ebbtide`. */}}
{{- define "ebbtide.publicPorts" -}}
{{- $expose := .Values.expose -}}
- { name: https, protocol: TCP, port: {{ int $expose.port }}, targetPort: 8443 }
- { name: tunnel, protocol: TCP, port: {{ int $expose.tunnelPort }}, targetPort: 8444 }
{{- if include "ebbtide.keepsStunPort" . }}
- { name: stun, protocol: UDP, port: {{ int $expose.tunnelPort }}, targetPort: 8444 }
{{- end }}
{{- with .Values.loadBalancers }}
{{- $taken := list (int $expose.port) (int $expose.tunnelPort) }}
{{- if .domain }}
{{- if has (int .sharedPort) $taken }}{{ fail "loadBalancers.sharedPort must be neither expose.port nor expose.tunnelPort." }}{{ end }}
{{- $taken = append $taken (int .sharedPort) }}
- { name: shared, protocol: TCP, port: {{ int .sharedPort }}, targetPort: 8446 }
{{- end }}
{{- if ($.Values.ingress).domain }}{{ $taken = concat $taken (list 8447 8448) }}{{ end }}
{{- range untilStep (int .firstPort) (add .firstPort .ports | int) 1 }}
{{- if or (lt . 1024) (gt . 65535) (has . (concat $taken (list 8443 8444 8445 8446 9090))) }}
{{- fail (printf "loadBalancers.firstPort and loadBalancers.ports must give ports from 1024 to 65535 that the gateway has no other use for, and %d is not one." .) }}
{{- end }}
- { name: lb-{{ . }}, protocol: TCP, port: {{ . }}, targetPort: {{ . }} }
{{- end }}
{{- end }}
{{- end }}

{{/* One service's Secrets, by their folders in /keys. */}}
{{- define "ebbtide.keys" -}}
{{- $values := (index . 0).Values -}}
{{- $name := index . 1 -}}
{{- $ingress := include "ebbtide.ingressValues" (index . 0) | fromJson -}}
own: { secretName: ebbtide-{{ $name }}-tls }
{{- if $values.nats.external.privateCa }}
nats: { secretName: {{ quote $values.nats.external.existingSecret }}, items: [{ key: ca.crt, path: ca.crt }] }
{{- end }}
{{- if eq $name "gateway" }}
public: { secretName: {{ default "ebbtide-public-tls" $values.tls.existingSecret | quote }} }
home: { secretName: ebbtide-home }
{{- if $ingress.domain }}
ingress: { secretName: {{ default "ebbtide-ingress-tls" $ingress.tls.existingSecret | quote }} }
{{- end }}
{{- else if and (eq $name "cloud-controller") $ingress.acme.caSecret }}
acme: { secretName: {{ quote $ingress.acme.caSecret }}, items: [{ key: ca.crt, path: ca.crt }] }
{{- else if eq $name "control-plane" }}
store: { secretName: {{ default "ebbtide-store" $values.etcd.external.existingSecret | quote }} }
{{- end }}
{{- if and (eq $name "secrets") $values.vault.external.privateCa }}
vault: { secretName: {{ quote $values.vault.external.existingSecret }} }
{{- end }}
{{- end }}
