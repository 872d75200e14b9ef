{{- define "ebbtide.vaultConfig" -}}
{{- /* These settings give the shortest Raft election, and allow the largest secret even if JSON escapes all of it. */ -}}
storage:
  raft: { path: /data, node_id: bundled, performance_multiplier: "1", max_entry_size: "2097152" }
listener:
  - tcp: { address: "0.0.0.0:8200", cluster_address: "127.0.0.1:8201", tls_cert_file: /keys/tls.crt, tls_key_file: /keys/tls.key }
api_addr: {{ include "ebbtide.vaultUrl" . }}
cluster_addr: https://127.0.0.1:8201
disable_mlock: true
log_format: json
{{- end }}
{{- if not .Values.vault.external.url }}
{{- $context := list . "vault" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
data:
  vault.json: {{ include "ebbtide.vaultConfig" . | fromYaml | toJson | quote }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  {{- /* The keeper must reach it while it is sealed. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "ebbtide.selector" $context | nindent 4 }}
  ports: [{ name: https, port: 8200 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  serviceName: ebbtide-vault
  replicas: 1
  selector:
    matchLabels:
      {{- include "ebbtide.selector" $context | nindent 6 }}
  template:
    metadata:
      {{- include "ebbtide.podMetadata" (append $context (include "ebbtide.vaultConfig" .)) | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "ebbtide.podDefaults" $context | nindent 6 }}
      containers:
        - name: vault
          image: {{ include "ebbtide.bundledImage" $context | quote }}
          command: [vault, server, -config=/etc/vault/vault.json]
          env: [{ name: HOME, value: /tmp }]
          ports: [{ name: https, containerPort: 8200 }]
          readinessProbe: { httpGet: { scheme: HTTPS, port: https, path: /v1/sys/health }, periodSeconds: 2, timeoutSeconds: 5 }
          resources: {{ toJson .Values.vault.resources }}
          {{- include "ebbtide.confined" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            - { name: config, mountPath: /etc/vault, readOnly: true }
            - { name: keys, mountPath: /keys, readOnly: true }
      volumes:
        - { name: tmp, emptyDir: {} }
        - { name: config, configMap: { name: ebbtide-vault } }
        - { name: keys, secret: { secretName: ebbtide-vault-tls } }
  {{- include "ebbtide.claim" .Values.vault.storage | nindent 2 }}
{{- end }}
