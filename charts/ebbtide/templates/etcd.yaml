{{- if not .Values.etcd.external.url }}
{{- $context := list . "etcd" -}}
{{- $domain := printf "ebbtide-etcd-peers.%s.svc" .Release.Namespace -}}
{{- $members := list -}}
{{- range until (int .Values.etcd.replicas) }}
{{- $members = append $members (printf "ebbtide-etcd-%d=https://ebbtide-etcd-%d.%s:2380" . . $domain) }}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  selector:
    {{- include "ebbtide.selector" $context | nindent 4 }}
  ports: [{ name: client, port: 2379 }]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (append $context "ebbtide-etcd-peers") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "ebbtide.selector" $context | nindent 4 }}
  ports: [{ name: peer, port: 2380 }, { name: metrics, port: 2381 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  serviceName: ebbtide-etcd-peers
  replicas: {{ .Values.etcd.replicas }}
  podManagementPolicy: Parallel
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
        - name: etcd
          image: {{ include "ebbtide.bundledImage" $context | quote }}
          command: [etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/data/etcd
            - --listen-client-urls=https://0.0.0.0:2379
            - --advertise-client-urls=https://$(POD_NAME).{{ $domain }}:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --initial-advertise-peer-urls=https://$(POD_NAME).{{ $domain }}:2380
            - --initial-cluster={{ join "," $members }}
            - --listen-metrics-urls=http://0.0.0.0:2381
            {{- range $side := list "" "peer-" }}
            - --{{ $side }}cert-file=/keys/{{ $side }}tls/tls.crt
            - --{{ $side }}key-file=/keys/{{ $side }}tls/tls.key
            - --{{ $side }}trusted-ca-file=/keys/{{ $side }}tls/ca.crt
            - --{{ $side }}client-cert-auth
            {{- end }}
            {{- /* Pod IPs are not in the peer certificates. Skipping the check is safe, since the peer CA signs nothing else. */}}
            - --experimental-peer-skip-client-san-verification
            - --auto-compaction-retention=10m
            - --quota-backend-bytes=8589934592
            {{- /* etcd holds every write in memory until its next snapshot, by default 100,000 of them. */}}
            - --snapshot-count=10000
            {{- /* The only password is random, so a slow hash would protect nothing. */}}
            - --bcrypt-cost=4
            - --pre-vote
            - --logger=zap
          env: [{ name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }]
          {{- /* An optional ConfigMap lets a member that has lost its volume rejoin, without restarting the others. */}}
          envFrom: [{ configMapRef: { name: ebbtide-etcd-rejoin, optional: true } }]
          ports:
            - { name: client, containerPort: 2379 }
            - { name: peer, containerPort: 2380 }
            - { name: metrics, containerPort: 2381 }
          {{- /* A full etcd must stay in its Service, or nothing could be deleted from it. */}}
          readinessProbe: { httpGet: { port: metrics, path: "/health?exclude=NOSPACE" }, periodSeconds: 2, timeoutSeconds: 5 }
          resources: {{ toJson .Values.etcd.resources }}
          {{- include "ebbtide.confined" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tls, mountPath: /keys/tls, readOnly: true }
            - { name: peer-tls, mountPath: /keys/peer-tls, readOnly: true }
      volumes:
        - { name: tls, secret: { secretName: ebbtide-etcd-tls } }
        - { name: peer-tls, secret: { secretName: ebbtide-etcd-peer-tls } }
  {{- include "ebbtide.claim" (merge (dict "members" .Values.etcd.replicas) .Values.etcd.storage) | nindent 2 }}
---
{{ include "ebbtide.budget" $context }}
{{- end }}
