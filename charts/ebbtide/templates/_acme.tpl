{{/* The name for which the gateway gets a certificate by ACME. Empty if it gets none. */}}
{{- define "ebbtide.acmeHost" -}}
{{ with .Values.tls.acme }}{{ if .directory }}{{ default $.Values.publicHost .host }}{{ end }}{{ end }}
{{- end }}

{{- define "ebbtide.acmeSettings" -}}
{{- $acme := default dict .Values.tls.acme }}
{{- if $acme.directory }}
{{- if regexMatch "^[0-9.]+$|^[^.]*$" (include "ebbtide.acmeHost" .) }}
{{- fail "tls.acme needs a public DNS name, in publicHost or in tls.acme.host." }}
{{- end }}
ACME_HOST: {{ include "ebbtide.acmeHost" . | quote }}
ACME_DIRECTORY: {{ quote $acme.directory }}
ACME_EMAIL: {{ default "" $acme.email | quote }}
ACME_REPLACES_CA: {{ if $acme.replacesCa }}"true"{{ end }}
{{- else if or $acme.host $acme.email $acme.replacesCa }}
{{- fail "The values in tls.acme need tls.acme.directory." }}
{{- end }}
{{- end }}

{{- define "ebbtide.acmeNotes" -}}
{{- if include "ebbtide.acmeHost" . }}

The gateway gets its certificate once port 443 of {{ include "ebbtide.acmeHost" . }} leads to this Service.
{{- else if and (include "ebbtide.hasPrivateCa" .) (not .Values.trial.enabled) }}

Warning: with a private CA, tenants' OAuth authorisations end after two weeks. If {{ .Values.publicHost }} is public,
set tls.acme.directory before anyone signs in: see docs/guides/certificates.md.
{{- end }}
{{- end }}
