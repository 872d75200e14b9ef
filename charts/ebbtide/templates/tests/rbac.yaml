{{- $context := list . "test" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
rules:
  - { apiGroups: [''], resources: [services], resourceNames: [ebbtide, ebbtide-stun], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ebbtide-test }
subjects: [{ kind: ServiceAccount, name: ebbtide-test, namespace: {{ quote .Release.Namespace }} }]
