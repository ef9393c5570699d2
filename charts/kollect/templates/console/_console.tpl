{{/* The console's pods must match no selector of the operator's, or its Services would lead to them. */}}
{{- define "kollect.console.selectorLabels" -}}
app.kubernetes.io/name: kollect-console
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The type and metadata of one of its objects. Takes (list $ "apiVersion" "Kind"). */}}
{{- define "kollect.console.object" -}}
{{- $labels := include "kollect.console.selectorLabels" (first .) | fromYaml -}}
{{- $object := include "kollect.object" (concat . (list "-console" (dict "labels" $labels))) | fromYaml -}}
{{- $_ := unset $object.metadata.labels "control-plane" -}}
{{- toYaml $object -}}
{{- end -}}

{{- define "kollect.console.url" -}}
{{- required "console.publicUrl must be the console's address in a browser, such as https://kollect.example.com" .Values.console.publicUrl -}}
{{- end -}}

{{/* The host that an Ingress or HTTPRoute serves. Neither takes a path off in the same way everywhere. */}}
{{- define "kollect.console.host" -}}
{{- $url := include "kollect.console.url" . | urlParse -}}
{{- if trimAll "/" $url.path -}}
{{- fail "console.publicUrl has a path, which the chart's Ingress and HTTPRoute cannot take off; use a host of its own, or your own route" -}}
{{- end -}}
{{- $url.hostname | quote -}}
{{- end -}}
