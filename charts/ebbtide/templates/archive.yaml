{{- $context := list . "archive" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  selector:
    {{- include "ebbtide.selector" $context | nindent 4 }}
  ports: [{ name: https, port: 8443 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  serviceName: ebbtide-archive
  replicas: 1
  selector:
    matchLabels:
      {{- include "ebbtide.selector" $context | nindent 6 }}
  template:
    metadata:
      {{- include "ebbtide.podMetadata" (append $context "") | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "ebbtide.podDefaults" $context | nindent 6 }}
      containers:
        - name: archive
          {{- include "ebbtide.image" (list . "services") | nindent 10 }}
          args: [/app/archive/main.js, /data, /keys, "8443"]
          ports: [{ name: https, containerPort: 8443 }]
          readinessProbe: { tcpSocket: { port: https }, periodSeconds: 2 }
          resources: {{ toJson .Values.archive.resources }}
          {{- include "ebbtide.confined" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: keys, mountPath: /keys, readOnly: true }
      volumes: [{ name: keys, secret: { secretName: ebbtide-archive-tls } }]
  {{- include "ebbtide.claim" .Values.archive.storage | nindent 2 }}
