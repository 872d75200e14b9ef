{{- /* Checks that values.schema.json can't express. */ -}}
{{- $values := .Values -}}
{{- range $part := list "nats" "etcd" "vault" }}
{{- $external := (index $values $part).external }}
{{- if ne (empty $external.url) (empty $external.existingSecret) }}
{{- fail (printf "%s.external.url and %s.external.existingSecret must be set together." $part $part) }}
{{- end }}
{{- if and $external.url (ne $part "nats") $values.networkPolicy.enabled (not $external.ranges) }}
{{- fail (printf "%s.external.ranges must have the addresses of %s: the NetworkPolicies let tenants' pods reach only those." $part $external.url) }}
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
{{- if and $values.trial.enabled (or $values.accounts $values.market.bidders $values.market.vouchers $values.market.relays) }}
{{- fail "trial.enabled takes the place of the public market, so accounts, market.bidders, market.vouchers and market.relays must be empty." }}
{{- end }}
{{- if and $values.auditPolicy (not (and $values.auditPolicy.apiVersion $values.auditPolicy.kind $values.auditPolicy.rules)) }}
{{- fail "auditPolicy must have an apiVersion, a kind and rules." }}
{{- end }}
{{- $names := list }}
{{- range $values.shapes }}
{{- if has .name $names }}
{{- fail (printf "shapes must name each shape once, and has %s twice." .name) }}
{{- end }}
{{- $names = append $names .name }}
{{- end }}

{{- /* Values that can't change after the first install. PersistentVolumeClaims survive an uninstall. */ -}}
{{- range $part := list "etcd" "vault" "archive" }}
{{- $wanted := index $values $part }}
{{- with lookup "v1" "PersistentVolumeClaim" $.Release.Namespace (printf "data-ebbtide-%s-0" $part) }}
{{- $members := index .metadata.annotations "ebbtide.dev/members" }}
{{- $size := index .metadata.annotations "ebbtide.dev/size" }}
{{- if dig "external" "url" "" $wanted }}
{{- fail (printf "%s.external.url can't be set while the volume %s has tenants' data." $part .metadata.name) }}
{{- else if and $members (ne $members (toString $wanted.replicas)) }}
{{- fail (printf "etcd.replicas must stay %s: etcd's members are fixed when it first starts." $members) }}
{{- else if and $size (ne $size $wanted.storage.size) }}
{{- fail (printf "%s.storage.size must stay %s. To grow a volume, edit its PersistentVolumeClaim." $part $size) }}
{{- else if and $wanted.storage.storageClass (ne $wanted.storage.storageClass (toString .spec.storageClassName)) }}
{{- fail (printf "%s.storage.storageClass can't be changed." $part) }}
{{- end }}
{{- end }}
{{- end }}
{{- with lookup "v1" "ConfigMap" .Release.Namespace "ebbtide-config" }}
{{- $bundled := index .data "keeper.json" | fromJson }}
{{- range $part := list "etcd" "vault" }}
{{- if not (or (index $bundled (print $part "Url")) (index $values $part).external.url) }}
{{- fail (printf "%s.external.url can't be cleared: tenants' data is there." $part) }}
{{- end }}
{{- end }}
{{- end }}
{{- with lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "ebbtide-gateway" }}
{{- $other := (first .subjects).namespace }}
{{- if ne $other $.Release.Namespace }}
{{- fail (printf "Ebbtide is installed in the namespace %s already, and a cluster can hold only one installation." $other) }}
{{- end }}
{{- end }}
