{{/* The objects that the gateway applies to each account's namespace. */}}
{{- define "ebbtide.home" -}}
{{- range $name, $_ := (include "ebbtide.services" . | fromJson) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: ebbtide-{{ $name }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ebbtide-{{ $name }}-home }
subjects: [{ kind: ServiceAccount, name: ebbtide-{{ $name }}, namespace: {{ quote $.Release.Namespace }} }]
{{- end }}
{{- range $purpose := list "control-plane" "external-secrets" "volume-server" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: ebbtide-{{ $purpose }} }
spec:
  podSelector: { matchLabels: { ebbtide.dev/purpose: {{ $purpose }} } }
  policyTypes: [Ingress, Egress]
  {{- if not $.Values.networkPolicy.enabled }}
  {{- /* The gateway never deletes these objects, so a disabled NetworkPolicy must allow everything. */}}
  ingress: [{}]
  egress: [{}]
  {{- else if eq $purpose "control-plane" }}
  ingress:
    - ports: [{ port: 6443 }]
      from:
        - {{ include "ebbtide.peer" (prepend (keys (include "ebbtide.services" $ | fromJson) | sortAlpha) $) }}
        - podSelector: { matchLabels: { ebbtide.dev/purpose: external-secrets } }
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - { ports: [{ port: 8445 }], to: [{{ include "ebbtide.peer" (list $ "gateway") }}] }
    - {{ include "ebbtide.egressTo" (list $ "etcd" (include "ebbtide.etcdUrl" $)) }}
  {{- else if eq $purpose "volume-server" }}
  ingress:
    - { ports: [{ port: 8443 }], from: [{{ include "ebbtide.peer" (list $ "control-plane" "gateway") }}] }
  {{- else }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - { ports: [{ port: 6443 }], to: [{ podSelector: { matchLabels: { ebbtide.dev/purpose: control-plane } } }] }
    - {{ include "ebbtide.egressTo" (list $ "vault" (include "ebbtide.vaultUrl" $)) }}
  {{- end }}
{{- end }}
{{- range .Values.controlPlanes.homeObjects }}
---
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* A NetworkPolicy peer that selects components' pods. Takes the root context and the components' names. */}}
{{- define "ebbtide.peer" -}}
{{- $namespace := dict "matchLabels" (dict "kubernetes.io/metadata.name" (first .).Release.Namespace) -}}
{{- $component := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (rest .) -}}
{{ toJson (dict "namespaceSelector" $namespace "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "ebbtide") "matchExpressions" (list $component))) }}
{{- end }}

{{/* The egress rule for etcd or the vault. Takes the root context, the component's name and its URL. */}}
{{- define "ebbtide.egressTo" -}}
{{- $port := index . 2 | regexFind ":\\d+$" | trimPrefix ":" | default "443" -}}
{{- $external := (index (first .).Values (index . 1)).external -}}
{ ports: [{ port: {{ $port }} }], to: [
{{- if $external.url }}{{ range $external.ranges }}{ ipBlock: { cidr: {{ quote . }} } }, {{ end }}
{{- else }}{{ include "ebbtide.peer" (slice . 0 2) }}{{ end }}] }
{{- end }}
