{{- $context := list . "test" -}}
{{- $check := dict "namespace" .Release.Namespace "opsPort" 9090 "kubeconfig" "/etc/ebbtide/kubeconfig" "caFile" "/keys/ca.crt" -}}
{{- $_ := merge $check (pick .Values "publicHost") (pick .Values.expose "port" "tunnelPort") -}}
{{- $_ := set $check "servesStun" (not (empty (include "ebbtide.servesStun" .))) -}}
{{- if include "ebbtide.hasStunService" . }}{{ $_ := set $check "stunService" "ebbtide-stun" }}{{ end -}}
apiVersion: v1
kind: Pod
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  serviceAccountName: ebbtide-test
  {{- include "ebbtide.podDefaults" $context | nindent 2 }}
  containers:
    - name: check
      {{- include "ebbtide.image" (list . "services") | nindent 6 }}
      args: [/app/keeper/check.js, {{ toJson $check | quote }}]
      resources: { requests: { cpu: 150m, memory: 64Mi }, limits: { memory: 256Mi } }
      {{- include "ebbtide.confined" . | nindent 6 }}
      volumeMounts:
        - { name: config, mountPath: /etc/ebbtide, readOnly: true }
        {{- if include "ebbtide.hasPrivateCa" . }}
        - { name: ca, mountPath: /keys, readOnly: true }
        {{- end }}
  volumes:
    - { name: config, configMap: { name: ebbtide-config } }
    {{- if include "ebbtide.hasPrivateCa" . }}
    - name: ca
      secret: { secretName: {{ default "ebbtide-public-tls" .Values.tls.existingSecret | quote }}, items: [{ key: ca.crt, path: ca.crt }] }
    {{- end }}
