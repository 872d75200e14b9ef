{{- /* What values.schema.json can't say. */ -}}
{{- $values := .Values -}}
{{- range $part := list "nats" "etcd" "vault" }}
{{- $external := (index $values $part).external }}
{{- if ne (empty $external.url) (empty $external.existingSecret) }}
{{- fail (printf "%s.external.url and %s.external.existingSecret must be set together." $part $part) }}
{{- end }}
{{- if and $external.privateCa (not $external.url) }}
{{- fail (printf "%s.external.privateCa needs %s.external.url." $part $part) }}
{{- end }}
{{- end }}
{{- if and $values.tls.privateCa (not $values.tls.existingSecret) }}
{{- fail "tls.privateCa needs tls.existingSecret." }}
{{- end }}
{{- if eq (int $values.expose.port) (int $values.expose.tunnelPort) }}
{{- fail "expose.port and expose.tunnelPort must differ." }}
{{- end }}
{{- if and (eq $values.expose.type "NodePort") (or (lt (int $values.expose.port) 1024) (lt (int $values.expose.tunnelPort) 1024)) }}
{{- fail "expose.port and expose.tunnelPort must be node ports, usually from 30000 to 32767, when expose.type is NodePort." }}
{{- end }}
{{- if not (index $values.controlPlanes.versions "1.34") }}
{{- fail "controlPlanes.versions must have a tag for 1.34, the version of new clusters." }}
{{- end }}
{{- if and $values.trial.enabled (or $values.accounts $values.market.bidders $values.market.vouchers $values.market.relays) }}
{{- fail "trial.enabled takes the place of the public market, so accounts, market.bidders, market.vouchers and market.relays must be empty." }}
{{- end }}
{{- if and $values.auditPolicy (or (ne (toString $values.auditPolicy.kind) "Policy") (not $values.auditPolicy.rules)) }}
{{- fail "auditPolicy must be an audit.k8s.io/v1 Policy with rules." }}
{{- end }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace "ebbtide-etcd" }}
{{- $members := index .metadata.annotations "ebbtide.dev/members" }}
{{- if $values.etcd.external.url }}
{{- fail "etcd.external.url can't be set later: the bundled etcd holds the clusters." }}
{{- else if ne $members (toString $values.etcd.replicas) }}
{{- fail (printf "etcd.replicas must stay %s: etcd's members are fixed when it first starts." $members) }}
{{- end }}
{{- end }}
{{- with lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "ebbtide-gateway" }}
{{- $other := (first .subjects).namespace }}
{{- if ne $other $.Release.Namespace }}
{{- fail (printf "Ebbtide is installed in the namespace %s already, and a cluster can hold only one installation." $other) }}
{{- end }}
{{- end }}
