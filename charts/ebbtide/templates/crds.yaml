{{- /* The CRDs are not in crds/, which Helm never upgrades. An uninstall keeps them, since deleting them would delete every cluster. */ -}}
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
