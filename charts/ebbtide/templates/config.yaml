apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ebbtide.metadata" (list . "config") | nindent 2 }}
data:
  {{- include "ebbtide.files" . | nindent 2 }}
---
{{- /* This is a Secret, since controlPlanes.homeObjects may contain Secrets. */}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "ebbtide.metadata" (list . "home") | nindent 2 }}
data:
  home.yaml: {{ include "ebbtide.home" . | b64enc }}
---
{{- /* Nothing uses this object. It makes the API server validate the control planes' pod settings at install time, not at each wake. */}}
{{- $pods := index (include "ebbtide.files" . | fromYaml) "pods.json" | fromJson }}
apiVersion: v1
kind: PodTemplate
metadata:
  {{- include "ebbtide.metadata" (list . "config" "ebbtide-control-planes") | nindent 2 }}
template:
  spec:
    {{- toYaml $pods.spec | nindent 4 }}
    containers:
      {{- range $name, $resources := $pods.resources }}
      - { name: {{ $name }}, image: unused, resources: {{ toJson $resources }} }
      {{- end }}
