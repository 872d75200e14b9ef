{{- $metadata := include "ebbtide.metadata" (list . "monitoring" "ebbtide") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels:
      {{- include "ebbtide.selector" (list . "ops") | nindent 6 }}
  endpoints: [{ port: ops }]
{{- if not .Values.etcd.external.url }}
---
{{- /* Only the Service `ebbtide-etcd-peers` has this port. Its name becomes the label `job`, which the alerts select. */}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ merge (dict "name" "ebbtide-etcd") $metadata | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "ebbtide.selector" (list . "etcd") | nindent 6 }}
  endpoints: [{ port: metrics }]
{{- end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec: {{ .Files.Get "monitoring/alerts.yaml" | fromYaml | toJson }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $_ := set $metadata "name" "ebbtide-dashboard" }}
{{- $_ := set $metadata.labels "grafana_dashboard" "1" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ toJson $metadata }}
data:
  ebbtide.json: {{ .Files.Get "generated/dashboard.json" | quote }}
{{- end }}
