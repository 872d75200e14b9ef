{{- define "ebbtide.natsConfig" -}}
port: 4222
http_port: 8222
server_name: $POD_NAME
# A client whose machine is gone keeps its share of its queue group until it is found out.
ping_interval: "3s"
ping_max: 3
tls {
  cert_file: /keys/server/tls.crt
  key_file: /keys/server/tls.key
  ca_file: /keys/server/ca.crt
  verify_and_map: true
  timeout: 5
}
authorization {
  users: {{ (.Files.Get "generated/nats-users.json" | fromJson).users | toRawJson }}
}
cluster {
  name: ebbtide
  port: 6222
  no_advertise: true
  tls {
    cert_file: /keys/route/tls.crt
    key_file: /keys/route/tls.key
    ca_file: /keys/route/ca.crt
    timeout: 5
  }
  routes: [
    {{- range until (int .Values.nats.replicas) }}
    "nats://ebbtide-nats-{{ . }}.ebbtide-nats-peers.{{ $.Release.Namespace }}.svc:6222"
    {{- end }}
  ]
}
{{- end }}
{{- if not .Values.nats.external.url }}
{{- $context := list . "nats" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
data:
  nats.conf: |
    {{- include "ebbtide.natsConfig" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  selector:
    {{- include "ebbtide.selector" $context | nindent 4 }}
  ports: [{ name: nats, port: 4222 }]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (append $context "ebbtide-nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "ebbtide.selector" $context | nindent 4 }}
  ports: [{ name: routes, port: 6222 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  serviceName: ebbtide-nats-peers
  replicas: {{ .Values.nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "ebbtide.selector" $context | nindent 6 }}
  template:
    metadata:
      {{- include "ebbtide.podMetadata" (append $context (include "ebbtide.natsConfig" .)) | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "ebbtide.podDefaults" $context | nindent 6 }}
      containers:
        - name: nats
          image: {{ include "ebbtide.bundledImage" $context | quote }}
          args: [--config, /etc/nats/nats.conf]
          env: [{ name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }]
          ports:
            - { name: nats, containerPort: 4222 }
            - { name: routes, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          livenessProbe: { httpGet: { port: monitor, path: /healthz }, initialDelaySeconds: 30, timeoutSeconds: 5, failureThreshold: 6 }
          {{- /* The delay lets the server connect to its peers first. Until then, its clients would miss their messages. */}}
          readinessProbe: { httpGet: { port: monitor, path: /healthz }, initialDelaySeconds: 3, periodSeconds: 2, timeoutSeconds: 5 }
          resources: {{ toJson .Values.nats.resources }}
          {{- include "ebbtide.confined" . | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: server, mountPath: /keys/server, readOnly: true }
            - { name: route, mountPath: /keys/route, readOnly: true }
      volumes:
        - { name: config, configMap: { name: ebbtide-nats } }
        - { name: server, secret: { secretName: ebbtide-nats-tls } }
        - { name: route, secret: { secretName: ebbtide-nats-route-tls } }
---
{{ include "ebbtide.budget" $context }}
{{- end }}
