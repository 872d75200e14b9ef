{{- if include "ebbtide.keepsStunPort" . }}
{{- $live := lookup "v1" "Service" .Release.Namespace "ebbtide" }}
{{- if and (eq $live.spec.type "LoadBalancer") (eq .Values.expose.type "LoadBalancer") (not (dig "status" "loadBalancer" "ingress" list $live)) }}
{{- fail (printf "The Service ebbtide has no address, and has both TCP and UDP ports, which some load balancers refuse. Helm can't safely remove its UDP port. Run `kubectl -n %s delete service ebbtide`, and then upgrade again." .Release.Namespace) }}
{{- end }}
{{- end }}

{{- if include "ebbtide.hasStunService" . }}
{{- /* `helm upgrade --reuse-values` does not add the defaults of a value that is new. */}}
{{- $stun := .Values.expose.stunService | default (fromYaml "annotations: { service.beta.kubernetes.io/aws-load-balancer-type: nlb }") }}
{{- $type := default .Values.expose.type $stun.type }}
{{- $port := int $stun.port }}
{{- $nodePort := and (eq $type "NodePort") $port }}
{{- if $nodePort }}
{{- if lt $port 1024 }}
{{- fail "expose.stunService.port must be 0 or a node port, usually from 30000 to 32767, when the Service's type is NodePort." }}
{{- end }}
{{- $taken := ternary (include "ebbtide.publicPorts" . | fromYamlArray) list (eq .Values.expose.type "NodePort") }}
{{- if eq (include "ebbtide.ingressValues" . | fromJson).service.type "NodePort" }}
{{- $taken = concat $taken (include "ebbtide.ingressPorts" . | fromYamlArray) }}
{{- end }}
{{- range $taken }}
{{- if eq (int .port) $port }}
{{- fail (printf "expose.stunService.port can't be %d, which another of the chart's Services has as a node port." $port) }}
{{- end }}
{{- end }}
{{- end }}
{{- $annotations := deepCopy (default dict $stun.annotations) }}
{{- with $stun.host | default (ternary "" .Values.publicHost (eq $type "LoadBalancer")) }}
{{- $_ := set $annotations "ebbtide.dev/public-host" . }}
{{- end }}
---
{{- /* This is a Service of its own, since some load balancers can't have both TCP and UDP ports. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (list . "gateway" "ebbtide-stun") | nindent 2 }}
  annotations: {{ toJson $annotations }}
spec:
  type: {{ $type }}
  selector:
    {{- include "ebbtide.selector" (list . "gateway") | nindent 4 }}
  ports:
    - { name: stun, protocol: UDP, port: {{ $port | default 3478 }}, targetPort: 8444{{ with $nodePort }}, nodePort: {{ . }}{{ end }} }
  {{- if ne $type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.expose.externalTrafficPolicy }}
  {{- end }}
{{- end }}
