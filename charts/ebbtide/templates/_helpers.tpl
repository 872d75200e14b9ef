{{/*
Object names do not include the release name. CRDs and accounts' namespaces are cluster-wide, so a cluster has only
one installation, and a reinstall finds the previous one's keys and volumes.

Most helpers take a list: the root context, and a component's name.
*/}}

{{- define "ebbtide.selector" -}}
app.kubernetes.io/name: ebbtide
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Takes the root context, a component, and optionally a name other than the component's. */}}
{{- define "ebbtide.metadata" -}}
{{- $root := index . 0 -}}
name: {{ if gt (len .) 2 }}{{ index . 2 }}{{ else }}ebbtide-{{ index . 1 }}{{ end }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "ebbtide.labels" . | nindent 2 }}
{{- end }}

{{- define "ebbtide.labels" -}}
{{- $root := index . 0 -}}
{{ include "ebbtide.selector" . }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "ebbtide.image" -}}
{{- $root := index . 0 -}}
image: {{ printf "%s/%s:%s" $root.Values.image.registry (index . 1) (default $root.Chart.AppVersion $root.Values.image.tag) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
{{- end }}

{{/* The image of NATS, etcd, the vault or ESO. Takes the root context and the name of its values. */}}
{{- define "ebbtide.bundledImage" -}}
{{- $root := index . 0 -}}
{{ (index $root.Values (index . 1)).image | default (index (include "ebbtide.catalogue" $root | fromJson).images (index . 1)) }}
{{- end }}

{{- define "ebbtide.catalogue" -}}
{{ .Files.Get "generated/catalogue.json" }}
{{- end }}

{{/* The image tag of each Kubernetes minor version that is not withdrawn. */}}
{{- define "ebbtide.versions" -}}
{{- $tags := (include "ebbtide.catalogue" . | fromJson).versions -}}
{{- $known := keys $tags | sortAlpha -}}
{{- range $minor, $tag := .Values.controlPlanes.versions }}
{{- if not (has $minor $known) }}
{{- fail (printf "controlPlanes.versions names Kubernetes %s, which this release does not know. It knows %s." $minor (join ", " $known)) }}
{{- end }}
{{- if $tag }}{{ $_ := set $tags $minor $tag }}{{ else }}{{ $_ := unset $tags $minor }}{{ end }}
{{- end }}
{{- if not $tags }}{{ fail "controlPlanes.versions must leave at least one version with a tag." }}{{ end }}
{{- toJson $tags }}
{{- end }}

{{/* Takes a nodeSelector, and adds the only architecture for which Ebbtide's images are built. */}}
{{- define "ebbtide.onAmd64" -}}
{{- if ne (get . "kubernetes.io/arch" | default "amd64") "amd64" }}
{{- fail "placement.nodeSelector and controlPlanes.nodeSelector can't select a kubernetes.io/arch other than amd64, since Ebbtide's images run on no other." }}
{{- end }}
{{- merge (dict "kubernetes.io/arch" "amd64") . | toJson }}
{{- end }}

{{/* Takes the root context, a component, and the text of the configuration whose change replaces its pods. */}}
{{- define "ebbtide.podMetadata" -}}
labels:
  {{- include "ebbtide.selector" . | nindent 2 }}
annotations:
  {{- toYaml (merge (dict "ebbtide.dev/configuration" (index . 2 | sha256sum)) (index . 0).Values.placement.podAnnotations) | nindent 2 }}
{{- end }}

{{- define "ebbtide.podDefaults" -}}
{{- $root := index . 0 -}}
{{/* Kubernetes would set variables such as EBBTIDE_PORT, which the services refuse as misspelt settings. */ -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "ebbtide.selector" $ | nindent 8 }}
  {{- end }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
priorityClassName: {{ $root.Values.placement.priorityClassName | default "ebbtide" | quote }}
{{- $placement := omit $root.Values.placement "podAnnotations" "priorityClassName" }}
{{- /* The other makers' images are multi-architecture, and their volumes may be bound to a node of any. */}}
{{- if not (has (index . 1) (list "nats" "etcd" "vault")) }}
{{- $_ := set $placement "nodeSelector" (include "ebbtide.onAmd64" $placement.nodeSelector | fromJson) }}
{{- end }}
{{- range $field, $value := $placement }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "ebbtide.confined" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* A volumeClaimTemplate, from a component's `storage`. Kubernetes refuses any change to it, including etcd's `members` annotation. */}}
{{- define "ebbtide.claim" -}}
volumeClaimTemplates:
  - metadata:
      name: data
      annotations: { ebbtide.dev/size: {{ .size }}{{ with .members }}, ebbtide.dev/members: {{ quote . }}{{ end }} }
    spec:
      accessModes: [ReadWriteOnce]
      resources: { requests: { storage: {{ .size }} } }
      {{- with .storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
{{- end }}

{{- define "ebbtide.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ebbtide.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "ebbtide.selector" . | nindent 6 }}
{{- end }}

{{- define "ebbtide.natsUrl" -}}
{{ default (printf "tls://ebbtide-nats.%s.svc:4222" .Release.Namespace) .Values.nats.external.url }}
{{- end }}

{{- define "ebbtide.etcdUrl" -}}
{{ default (printf "https://ebbtide-etcd.%s.svc:2379" .Release.Namespace) .Values.etcd.external.url }}
{{- end }}

{{- define "ebbtide.vaultUrl" -}}
{{ default (printf "https://ebbtide-vault.%s.svc:8200" .Release.Namespace) .Values.vault.external.url }}
{{- end }}

{{- define "ebbtide.publicUrl" -}}
https://{{ .Values.publicHost }}{{ if ne (int .Values.expose.port) 443 }}:{{ .Values.expose.port }}{{ end }}
{{- end }}

{{/* Empty if systems trust the public certificate. */}}
{{- define "ebbtide.hasPrivateCa" -}}
{{ if and (or (not .Values.tls.existingSecret) .Values.tls.privateCa) (ne (include "ebbtide.acmeHost" .) .Values.publicHost) }}true{{ end }}
{{- end }}

{{- define "ebbtide.privateRanges" -}}
10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10
{{- end }}

{{/* The value `services`. `helm upgrade --reuse-values` does not add the defaults of a service that is new. */}}
{{- define "ebbtide.services" -}}
{{- $default := "{ replicas: 2, resources: { requests: { cpu: 300m, memory: 128Mi }, limits: { memory: 2Gi } } }" | fromYaml -}}
{{ mergeOverwrite (dict "control-plane" $default) .Values.services | toJson }}
{{- end }}
