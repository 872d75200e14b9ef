apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ebbtide.metadata" (list . "config") | nindent 2 }}
data:
  {{- include "ebbtide.files" . | nindent 2 }}
---
{{- /* A Secret, since controlPlanes.homeObjects may hold some. */}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "ebbtide.metadata" (list . "home") | nindent 2 }}
data:
  home.yaml: {{ include "ebbtide.home" . | b64enc }}
