{{/* Leaves room for the longest suffix of a Service, whose name has at most 63 characters. */}}
{{- define "kollect.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- $usual := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $usual | trunc 44 | trimSuffix "-" -}}
{{- end -}}

{{- define "kollect.manager" -}}
{{ include "kollect.fullname" . }}-controller-manager
{{- end -}}

{{- define "kollect.image" -}}
"{{ .Values.image.repository }}:{{ .Values.image.tag | default (print "v" .Chart.AppVersion) }}"
{{- end -}}

{{- define "kollect.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "kollect.manager" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{/* A Deployment's selector cannot change, so a name that nameOverride once put there is kept. */}}
{{- define "kollect.selectorLabels" -}}
{{- $installed := dict -}}
{{- if .Values.nameOverride -}}
{{- $installed = lookup "apps/v1" "Deployment" .Release.Namespace (include "kollect.manager" .) -}}
{{- end -}}
app.kubernetes.io/name: {{ dig "spec" "selector" "matchLabels" "app.kubernetes.io/name" "kollect" $installed | quote }}
control-plane: controller-manager
{{- end -}}

{{- define "kollect.labels" -}}
{{ include "kollect.selectorLabels" . }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/*
An object's type and metadata. Takes (list $ "apiVersion" "Kind" "suffix of the name"), and then
optionally a dict with another `namespace` or `name`, or further `labels`.
*/}}
{{- define "kollect.object" -}}
{{- $ := first . -}}
{{- $kind := index . 2 -}}
{{- $more := eq (len .) 5 | ternary (last .) dict -}}
apiVersion: {{ index . 1 }}
kind: {{ $kind }}
metadata:
  name: {{ $more.name | default (print (include "kollect.fullname" $) (index . 3)) | quote }}
  {{- if not (has $kind (list "ClusterRole" "ClusterRoleBinding" "Namespace" "ValidatingWebhookConfiguration")) }}
  namespace: {{ $more.namespace | default $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- merge (deepCopy ($more.labels | default dict)) (include "kollect.labels" $ | fromYaml) | toYaml | nindent 4 }}
{{- end -}}
