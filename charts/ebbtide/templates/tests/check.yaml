{{- $context := list . "test" -}}
apiVersion: v1
kind: Pod
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "ebbtide.podDefaults" $context | nindent 2 }}
  containers:
    - name: check
      {{- include "ebbtide.image" (list . "services") | nindent 6 }}
      args: [/app/keeper/check.js, {{ quote .Release.Namespace }}, "9090", {{ quote .Values.publicHost }}, {{ quote .Values.expose.port }}, /keys/ca.crt]
      resources: { requests: { cpu: 10m, memory: 64Mi }, limits: { memory: 256Mi } }
      {{- include "ebbtide.confined" . | nindent 6 }}
      {{- if include "ebbtide.hasPrivateCa" . }}
      volumeMounts: [{ name: ca, mountPath: /keys, readOnly: true }]
  volumes:
    - name: ca
      secret: { secretName: {{ default "ebbtide-public-tls" .Values.tls.existingSecret | quote }}, items: [{ key: ca.crt, path: ca.crt }] }
      {{- end }}
