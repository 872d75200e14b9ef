{{- range $name, $rules := .Files.Get "generated/rbac.json" | fromJson }}
{{- $context := list $ $name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (print "ebbtide-" $name) "namespace" $.Release.Namespace) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-{{ $name }}
  labels:
    {{- include "ebbtide.labels" $context | nindent 4 }}
rules:
  {{- toYaml $rules.cluster | nindent 2 }}
  {{- if eq $name "gateway" }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [bind]
    resourceNames:
      {{- range $other, $_ := (include "ebbtide.services" $ | fromJson) }}
      - ebbtide-{{ $other }}-home
      {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebbtide-{{ $name }}
  labels:
    {{- include "ebbtide.labels" $context | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ebbtide-{{ $name }} }
subjects: {{ toJson $subjects }}
---
{{- /* The gateway binds this role in each account's namespace. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-{{ $name }}-home
  labels:
    {{- include "ebbtide.labels" $context | nindent 4 }}
rules:
  {{- toYaml $rules.home | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
rules:
  {{- toYaml $rules.own | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ebbtide-{{ $name }} }
subjects: {{ toJson $subjects }}
{{- end }}
---
{{- /* RBAC can't limit a permission to namespaces that do not exist yet, so an admission policy does. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebbtide-homes-only
  labels:
    {{- include "ebbtide.labels" (list . "gateway") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: ['*'], operations: [CREATE, UPDATE, DELETE], resources: [namespaces] }
      - { apiGroups: [rbac.authorization.k8s.io], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: [rolebindings] }
  matchConditions:
    - name: by-the-gateway
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:ebbtide-gateway'
  variables:
    - name: isNamespace
      expression: request.resource.resource == 'namespaces'
  validations:
    - expression: "(variables.isNamespace ? request.name : request.namespace).matches('^ebb-[0-9a-f]{32}$')"
      message: The gateway may write only in accounts' namespaces.
    - expression: "!variables.isNamespace || request.operation == 'DELETE' || dyn(object).metadata.?labels[?'pod-security.kubernetes.io/enforce'].orValue('') == 'restricted'"
      message: An account's namespace must enforce the restricted Pod Security Standard.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebbtide-homes-only
  labels:
    {{- include "ebbtide.labels" (list . "gateway") | nindent 4 }}
spec:
  policyName: ebbtide-homes-only
  validationActions: [Deny]
