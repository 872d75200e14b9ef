{{- /* Not in crds/, which Helm never upgrades. Deleting one would delete every cluster, so they are kept. */ -}}
{{- range (.Files.Get "generated/crds.json" | fromJson).items }}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ .metadata.name }}
  labels:
    {{- include "ebbtide.labels" (list $ "crds") | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec: {{ toJson .spec }}
{{- end }}
