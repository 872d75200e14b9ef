{{- define "ebbtide.homePeer" -}}
{ namespaceSelector: { matchLabels: { ebbtide.dev/purpose: home } }, podSelector: { matchLabels: { ebbtide.dev/purpose: {{ . }} } } }
{{- end }}

{{/* Which pods may call each component's ports. Egress is not restricted, since the services call third parties' servers, such as those of DNS and ACME. */}}
{{- define "ebbtide.ingress" -}}
{{- $ops := "{ ports: [{ port: 9090 }], from: [{ namespaceSelector: {} }] }" -}}
gateway:
  - {{ $ops }}
  - ports:
      {{- range concat (include "ebbtide.publicPorts" . | fromYamlArray) (include "ebbtide.ingressPorts" . | fromYamlArray) }}
      {{- if eq .protocol "TCP" }}
      - { port: {{ int .targetPort }}, protocol: TCP }
      {{- end }}
      {{- end }}
      {{- if include "ebbtide.servesStun" . }}
      - { port: 8444, protocol: UDP }
      {{- end }}
  - ports: [{ port: 8445 }]
    from: [{{ include "ebbtide.peer" (list . "gateway") }}, {{ include "ebbtide.homePeer" "control-plane" }}]
control-plane:
  - {{ $ops }}
  - { ports: [{ port: 8080 }], from: [{{ include "ebbtide.peer" (list . "gateway") }}] }
node-market:
  - {{ $ops }}
  - { ports: [{ port: 8080 }], from: [{{ include "ebbtide.peer" (list . "trial") }}] }
{{- range list "scaler" "cloud-controller" "secrets" "keeper" }}
{{ . }}: [{{ $ops }}]
{{- end }}
archive:
  - { ports: [{ port: 8443 }], from: [{{ include "ebbtide.peer" (list . "control-plane") }}] }
{{- if not .Values.nats.external.url }}
nats:
  - { ports: [{ port: 4222 }], from: [{{ include "ebbtide.peer" (prepend (keys (include "ebbtide.services" . | fromJson) | sortAlpha) .) }}] }
  - { ports: [{ port: 6222 }], from: [{{ include "ebbtide.peer" (list . "nats") }}] }
{{- end }}
{{- if not .Values.etcd.external.url }}
etcd:
  - ports: [{ port: 2379 }]
    from: [{{ include "ebbtide.peer" (list . "control-plane" "keeper") }}, {{ include "ebbtide.homePeer" "control-plane" }}]
  - { ports: [{ port: 2380 }], from: [{{ include "ebbtide.peer" (list . "etcd") }}] }
  - { ports: [{ port: 2381 }], from: [{ namespaceSelector: {} }] }
{{- end }}
{{- if not .Values.vault.external.url }}
vault:
  - ports: [{ port: 8200 }]
    from: [{{ include "ebbtide.peer" (list . "secrets" "keeper") }}, {{ include "ebbtide.homePeer" "external-secrets" }}]
{{- end }}
{{- if .Values.trial.enabled }}
trial:
  - from: [{{ include "ebbtide.peer" (list . "gateway" "node-market" "trial") }}]
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- range $name, $ingress := include "ebbtide.ingress" . | fromYaml }}
{{- $walled := and (eq $name "trial") (not $.Values.trial.guestEgress) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ebbtide.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ebbtide.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress{{ if $walled }}, Egress{{ end }}]
  ingress:
    {{- toYaml $ingress | nindent 4 }}
  {{- if $walled }}
  egress:
    - to:
        - namespaceSelector: {}
        {{- range include "ebbtide.privateRanges" $ | splitList "," }}
        - ipBlock: { cidr: {{ . }} }
        {{- end }}
  {{- end }}
{{- end }}
{{- else if and .Values.trial.enabled (not .Values.trial.guestEgress) }}
{{- fail "trial.guestEgress can be false only with networkPolicy.enabled." }}
{{- end }}
