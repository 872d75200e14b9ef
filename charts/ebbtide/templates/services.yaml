{{- range $name, $service := (include "ebbtide.services" . | fromJson) }}
{{- $context := list $ $name }}
{{- $isGateway := eq $name "gateway" }}
{{- $keys := include "ebbtide.keys" $context | fromYaml }}
{{- $bundle := and (eq $name "secrets") $.Values.externalSecrets.enabled $.Values.externalSecrets.bundleConfigMap }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ebbtide.metadata" $context | nindent 2 }}
spec:
  replicas: {{ $service.replicas }}
  strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } }
  selector:
    matchLabels:
      {{- include "ebbtide.selector" $context | nindent 6 }}
  template:
    metadata:
      {{- $configuration := print (include "ebbtide.files" $) (ternary (include "ebbtide.home" $) "" $isGateway) }}
      {{- $metadata := include "ebbtide.podMetadata" (append $context $configuration) | fromYaml }}
      {{- $_ := set $metadata.labels "ebbtide.dev/ops" "true" }}
      {{- toYaml $metadata | nindent 6 }}
    spec:
      serviceAccountName: ebbtide-{{ $name }}
      {{- include "ebbtide.podDefaults" $context | nindent 6 }}
      containers:
        - name: {{ $name }}
          {{- /* The control-plane service uses the gateway's image too, since its node bundles determine the Kubernetes versions on offer. */}}
          {{- include "ebbtide.image" (list $ (ternary "gateway" "services" (has $name (list "gateway" "control-plane")))) | nindent 10 }}
          {{- /* The API proxy and the planner allocate heavily. Optimising for size would cost a request 40% more CPU. */}}
          {{- $flags := dict "gateway" "--max-semi-space-size=8, --memory-saver-mode" "control-plane" "--max-semi-space-size=8, --memory-saver-mode" "scaler" "--max-semi-space-size=8" }}
          args: [{{ get $flags $name | default "--optimize-for-size" }}, /app/{{ $name }}/main.js]
          env:
            {{- /* With a malloc arena for each thread, freed memory would stay resident. */}}
            - { name: MALLOC_ARENA_MAX, value: "1" }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            {{- range $setting, $value := include "ebbtide.settings" $context | fromYaml }}
            {{- if kindIs "map" $value }}
            - { name: EBBTIDE_{{ $setting }}, valueFrom: { secretKeyRef: {{ toJson $value }} } }
            {{- else if $value }}
            - { name: EBBTIDE_{{ $setting }}, value: {{ quote $value }} }
            {{- end }}
            {{- end }}
          ports:
            - { name: ops, containerPort: 9090 }
            {{- if $isGateway }}
            - { name: https, containerPort: 8443 }
            - { name: tunnel, containerPort: 8444 }
            - { name: egress, containerPort: 8445 }
            {{- range include "ebbtide.ingressPorts" $ | fromYamlArray }}
            - { name: ingress-{{ .name }}, containerPort: {{ int .targetPort }} }
            {{- end }}
            {{- else }}
            - { name: http, containerPort: 8080 }
            {{- end }}
          startupProbe: { httpGet: { port: ops, path: /healthz }, periodSeconds: 1, failureThreshold: 180 }
          livenessProbe: { httpGet: { port: ops, path: /healthz }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe:
            httpGet: { port: ops, path: "/readyz{{ if has $name (list "gateway" "control-plane") }}?serving{{ end }}" }
            periodSeconds: 2
            timeoutSeconds: 5
          {{- if has $name (list "gateway" "control-plane") }}
          {{- /* Delays the shutdown until every node has stopped routing new connections to the pod. */}}
          lifecycle: { preStop: { sleep: { seconds: 3 } } }
          {{- end }}
          resources: {{ toJson $service.resources }}
          {{- include "ebbtide.confined" $ | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /etc/ebbtide, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- range $folder, $_ := $keys }}
            - { name: keys-{{ $folder }}, mountPath: /keys/{{ $folder }}, readOnly: true }
            {{- end }}
            {{- if $bundle }}
            - { name: eso, mountPath: /eso, readOnly: true }
            {{- end }}
      volumes:
        - { name: config, configMap: { name: ebbtide-config } }
        - { name: tmp, emptyDir: {} }
        {{- range $folder, $secret := $keys }}
        - { name: keys-{{ $folder }}, secret: {{ toJson $secret }} }
        {{- end }}
        {{- if $bundle }}
        - { name: eso, configMap: { name: {{ quote $bundle }} } }
        {{- end }}
---
{{ include "ebbtide.budget" $context }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (list . "gateway" "ebbtide") | nindent 2 }}
  {{- with .Values.expose.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.expose.type }}
  selector:
    {{- include "ebbtide.selector" (list . "gateway") | nindent 4 }}
  ports:
    {{- range include "ebbtide.publicPorts" . | fromYamlArray }}
    - {{ ternary (dict "nodePort" .port) dict (eq $.Values.expose.type "NodePort") | merge . | toJson }}
    {{- end }}
  {{- if ne .Values.expose.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.expose.externalTrafficPolicy }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (list . "gateway" "ebbtide-egress") | nindent 2 }}
spec:
  selector:
    {{- include "ebbtide.selector" (list . "gateway") | nindent 4 }}
  ports: [{ name: egress, port: 8445, targetPort: egress }]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (list . "control-plane") | nindent 2 }}
spec:
  selector:
    {{- include "ebbtide.selector" (list . "control-plane") | nindent 4 }}
  ports: [{ name: https, port: 8080, targetPort: http }]
---
{{- /* The secrets service uses these pods' addresses to test whether NetworkPolicies are enforced. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (list . "gateway" "ebbtide-gateway-pods") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "ebbtide.selector" (list . "gateway") | nindent 4 }}
  ports: [{ name: https, port: 8443, targetPort: https }]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (list . "ops") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: ebbtide, ebbtide.dev/ops: "true" }
  ports: [{ name: ops, port: 9090, targetPort: ops }]
