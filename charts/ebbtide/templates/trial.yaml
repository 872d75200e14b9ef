{{- if .Values.trial.enabled }}
{{- $context := list . "trial" -}}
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
  - { apiGroups: [''], resources: [secrets], resourceNames: [ebbtide-trial], verbs: [create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ebbtide-trial }
subjects: [{ kind: ServiceAccount, name: ebbtide-trial, namespace: {{ quote .Release.Namespace }} }]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "ebbtide.selector" $context | nindent 4 }}
  ports: [{ name: plc, port: 2582 }, { name: pds, port: 2583 }, { name: bidder, port: 8470 }]
---
{{- /* The bidder does not trust the gateway's CA, so it pushes its bids to this Service. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (list . "node-market") | nindent 2 }}
spec:
  selector:
    {{- include "ebbtide.selector" (list . "node-market") | nindent 4 }}
  ports: [{ name: http, port: 8080 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  serviceName: ebbtide-trial
  replicas: 1
  {{- /* The bidder's guests die with its pod, so an upgrade does not replace the pod. */}}
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels:
      {{- include "ebbtide.selector" $context | nindent 6 }}
  template:
    metadata:
      {{- include "ebbtide.podMetadata" (append $context "") | nindent 6 }}
    spec:
      serviceAccountName: ebbtide-trial
      {{- include "ebbtide.podDefaults" $context | nindent 6 }}
      containers:
        - name: atproto
          {{- include "ebbtide.image" (list . "trial") | nindent 10 }}
          args:
            - /app/local-stack/trial.js
            - /data
            - /shared/bidder.json
            - /etc/ebbtide/kubeconfig
            - {{ quote .Release.Namespace }}
            - {{ include "ebbtide.privateRanges" . }}
          readinessProbe: { httpGet: { port: 2583, path: /xrpc/_health }, periodSeconds: 2, timeoutSeconds: 5 }
          resources: {{ toJson .Values.trial.resources }}
          {{- include "ebbtide.confined" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: shared, mountPath: /shared }
            - { name: tmp, mountPath: /tmp }
            - { name: config, mountPath: /etc/ebbtide, readOnly: true }
        - name: bidder
          {{- include "ebbtide.image" (list . "trial") | nindent 10 }}
          command:
            - sh
            - -c
            - |
              # A container gets no loop device that is made after it starts.
              [ -e /dev/loop-control ] || mknod /dev/loop-control c 10 237
              for n in `seq 0 255`; do [ -e /dev/loop$n ] || mknod /dev/loop$n b 7 $n; done
              # The bidder's keys and contracts must outlast the pod, and its guests' disks need not.
              mkdir -p /data/bidder/guests && mount --bind /data/bidder /var/lib/bidder && mount --bind /guests /var/lib/bidder/guests
              until [ -e /shared/bidder.json ]; do sleep 0.2; done
              exec node /app/bidder/main.js /shared/bidder.json
          readinessProbe: { tcpSocket: { port: 8470 }, periodSeconds: 2 }
          resources: { requests: { cpu: 50m, memory: 128Mi } }
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: { privileged: true, runAsNonRoot: false, runAsUser: 0, runAsGroup: 0, readOnlyRootFilesystem: true }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: shared, mountPath: /shared, readOnly: true }
            - { name: state, mountPath: /var/lib/bidder }
            - { name: guests, mountPath: /guests }
            - { name: run, mountPath: /run }
            - { name: cgroups, mountPath: /sys/fs/cgroup }
      volumes:
        {{- range list "shared" "tmp" "state" "guests" "run" }}
        - { name: {{ . }}, emptyDir: {} }
        {{- end }}
        - { name: config, configMap: { name: ebbtide-config } }
        - { name: cgroups, hostPath: { path: /sys/fs/cgroup, type: Directory } }
  {{- include "ebbtide.claim" .Values.trial.storage | nindent 2 }}
{{- end }}
