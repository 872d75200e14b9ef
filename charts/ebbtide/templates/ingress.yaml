{{- $ingress := include "ebbtide.ingressValues" . | fromJson }}
{{- $service := $ingress.service }}
{{- $ports := include "ebbtide.ingressPorts" . | fromYamlArray }}

{{- /* Checks that values.schema.json can't express. */}}
{{- range $name, $value := dict "tls.existingSecret" $ingress.tls.existingSecret "acme.directory" $ingress.acme.directory "dnsServers" $ingress.dnsServers }}
{{- if and $value (not $ingress.domain) }}
{{- fail (printf "ingress.%s needs ingress.domain." $name) }}
{{- end }}
{{- end }}
{{- range $name := list "email" "caSecret" }}
{{- if and (get $ingress.acme $name) (not $ingress.acme.directory) }}
{{- fail (printf "ingress.acme.%s needs ingress.acme.directory." $name) }}
{{- end }}
{{- end }}

{{- if $ingress.domain }}
{{- $domain := print "." $ingress.domain }}
{{- $host := print "." .Values.publicHost }}
{{- if or (hasSuffix $domain $host) (and (hasSuffix $host $domain) (contains "." .Values.publicHost)) }}
{{- fail "ingress.domain must be in another registered domain than publicHost, since tenants' pages could otherwise set cookies for the console." }}
{{- end }}
{{- if eq $ingress.domain .Values.loadBalancers.domain }}
{{- fail "ingress.domain and loadBalancers.domain must differ, since their names lead to different Services." }}
{{- end }}
{{- if eq (int $service.httpPort) (int $service.httpsPort) }}
{{- fail "ingress.service.httpPort and ingress.service.httpsPort must differ." }}
{{- end }}
{{- if eq $service.type "NodePort" }}
{{- range $port := $ports }}
{{- if lt (int $port.port) 1024 }}
{{- fail (printf "ingress.service.%sPort must be a node port, usually from 30000 to 32767, when the Service's type is NodePort. That type is ingress.service.type, or else expose.type." $port.name) }}
{{- end }}
{{- range include "ebbtide.publicPorts" $ | fromYamlArray }}
{{- if and (eq $.Values.expose.type "NodePort") (eq (int .port) (int $port.port)) }}
{{- fail (printf "ingress.service.%sPort can't be %d, which expose or loadBalancers already uses as a node port." $port.name (int .port)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
---
{{- /* This is a Service of its own, since the API has port 443 of the Service `ebbtide`. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" (list . "gateway" "ebbtide-ingress") | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "ebbtide.selector" (list . "gateway") | nindent 4 }}
  ports:
    {{- range $ports }}
    - {{ ternary (dict "nodePort" .port) dict (eq $service.type "NodePort") | merge . | toJson }}
    {{- end }}
  {{- if ne $service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
{{- end }}
