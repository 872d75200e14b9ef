{{- /* RBAC can't limit a permission to names with a prefix, and the namespace also has the ConfigMaps of this chart. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebbtide-snapshots-only
  labels:
    {{- include "ebbtide.labels" (list . "node-market") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: ['*'], operations: [CREATE, UPDATE, DELETE], resources: [configmaps] }
  matchConditions:
    - name: by-node-market
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:ebbtide-node-market'
  validations:
    - expression: request.name.startsWith('instances-')
      message: node-market may write only the ConfigMaps of instance snapshots.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebbtide-snapshots-only
  labels:
    {{- include "ebbtide.labels" (list . "node-market") | nindent 4 }}
spec:
  policyName: ebbtide-snapshots-only
  validationActions: [Deny]
