{{/* The value `ingress`. `helm upgrade --reuse-values` does not add the defaults of a value that is new. */}}
{{- define "ebbtide.ingressValues" -}}
{{- $defaults := "{ tls: {}, acme: {}, service: { httpPort: 80, httpsPort: 443, externalTrafficPolicy: Local }, requestHold: 5m }" | fromYaml -}}
{{- $ingress := mergeOverwrite $defaults (default dict .Values.ingress | deepCopy) -}}
{{- $_ := set $ingress.service "type" (default .Values.expose.type $ingress.service.type) -}}
{{ toJson $ingress }}
{{- end }}

{{/* The ports of the Service `ebbtide-ingress`. */}}
{{- define "ebbtide.ingressPorts" -}}
{{- $ingress := include "ebbtide.ingressValues" . | fromJson -}}
{{- if $ingress.domain -}}
- { name: http, protocol: TCP, port: {{ int $ingress.service.httpPort }}, targetPort: 8447 }
- { name: https, protocol: TCP, port: {{ int $ingress.service.httpsPort }}, targetPort: 8448 }
{{- end }}
{{- end }}

{{/* The part of a service's settings that comes from the value `ingress`. */}}
{{- define "ebbtide.ingressSettings" -}}
{{- $name := index . 1 -}}
{{- $ingress := include "ebbtide.ingressValues" (index . 0) | fromJson -}}
{{- if eq $name "gateway" }}
REQUEST_HOLD: {{ $ingress.requestHold }}
{{- end }}
{{- if and $ingress.domain (has $name (list "gateway" "cloud-controller")) }}
INGRESS_DOMAIN: {{ quote $ingress.domain }}
INGRESS_PORT: "{{ int $ingress.service.httpsPort }}"
{{- if eq $name "gateway" }}
INGRESS_LISTEN: 0.0.0.0:8447
INGRESS_TLS_LISTEN: 0.0.0.0:8448
INGRESS_CERT: /keys/ingress/tls.crt
INGRESS_KEY: /keys/ingress/tls.key
{{- else }}
DNS_SERVERS: {{ join "," $ingress.dnsServers | quote }}
ACME_DIRECTORY: {{ quote $ingress.acme.directory }}
ACME_EMAIL: {{ quote $ingress.acme.email }}
ACME_CA: {{ if $ingress.acme.caSecret }}/keys/acme/ca.crt{{ end }}
{{- end }}
{{- end }}
{{- end }}
