{{- $context := list . "keeper" -}}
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
  - { apiGroups: [''], resources: [secrets], verbs: [create] }
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, patch]
    resourceNames: {{ toJson (.Files.Get "generated/keeper.json" | fromJson).secrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ebbtide-keeper }
subjects: [{ kind: ServiceAccount, name: ebbtide-keeper, namespace: {{ quote .Release.Namespace }} }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "ebbtide.selector" $context | nindent 6 }}
  template:
    metadata:
      {{- $metadata := include "ebbtide.podMetadata" (append $context (include "ebbtide.keeperConfig" .)) | fromYaml }}
      {{- $_ := set $metadata.labels "ebbtide.dev/ops" "true" }}
      {{- toYaml $metadata | nindent 6 }}
    spec:
      serviceAccountName: ebbtide-keeper
      {{- include "ebbtide.podDefaults" $context | nindent 6 }}
      containers:
        - name: keeper
          {{- include "ebbtide.image" (list . "services") | nindent 10 }}
          args: [/app/keeper/main.js, /etc/ebbtide/keeper.json]
          ports: [{ name: ops, containerPort: 9090 }]
          livenessProbe: { httpGet: { port: ops, path: /healthz }, initialDelaySeconds: 60, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { port: ops, path: /readyz }, periodSeconds: 2, timeoutSeconds: 5 }
          resources: {{ toJson .Values.keeper.resources }}
          {{- include "ebbtide.confined" . | nindent 10 }}
          volumeMounts: [{ name: config, mountPath: /etc/ebbtide, readOnly: true }]
      volumes: [{ name: config, configMap: { name: ebbtide-config } }]
