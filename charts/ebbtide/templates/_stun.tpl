{{/* Empty unless the gateway is the nodes' STUN server. */}}
{{- define "ebbtide.servesStun" -}}
{{ if and .Values.expose.stun (not .Values.settings.STUN_ADDRESS) }}true{{ end }}
{{- end }}

{{/*
Empty unless the live Service `ebbtide` has a UDP port with the tunnel's number, as release 0.1.0 made it. That port
has to stay: a three-way merge identifies ports by number alone, so it would remove the tunnel's TCP port with it.
*/}}
{{- define "ebbtide.keepsStunPort" -}}
{{- range dig "spec" "ports" list (lookup "v1" "Service" .Release.Namespace "ebbtide") }}
{{- if and (eq .protocol "UDP") (eq (int .port) (int $.Values.expose.tunnelPort)) }}true{{ end }}
{{- end }}
{{- end }}

{{/* Empty unless there is a Service `ebbtide-stun`. */}}
{{- define "ebbtide.hasStunService" -}}
{{ if and (include "ebbtide.servesStun" .) (not (include "ebbtide.keepsStunPort" .)) }}true{{ end }}
{{- end }}
