{{- if (.Values.console).enabled -}}
{{- $console := .Values.console -}}
{{- $name := print (include "kollect.fullname" .) "-console" -}}
{{ include "kollect.console.object" (list . "v1" "Service") }}
spec:
  selector: {{- include "kollect.console.selectorLabels" . | nindent 4 }}
  ports:
    - {name: console, port: 8082, targetPort: console, protocol: TCP, appProtocol: {{ $console.tlsSecretName | empty | ternary "http" "https" }}}
{{- if ($console.ingress).enabled }}
{{- $object := include "kollect.console.object" (list . "networking.k8s.io/v1" "Ingress") | fromYaml }}
{{- with $console.ingress.annotations }}
{{- $_ := set $object.metadata "annotations" . }}
{{- end }}
---
{{ toYaml $object }}
spec:
  {{- with $console.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ include "kollect.console.host" . }}]
      {{- with $console.ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ include "kollect.console.host" . }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ quote $name }}, port: {name: console}}}}
{{- end }}
{{- if ($console.httpRoute).enabled }}
---
{{ include "kollect.console.object" (list . "gateway.networking.k8s.io/v1" "HTTPRoute") }}
spec:
  parentRefs: {{- $console.httpRoute.parentRefs | default nil | required "console.httpRoute.parentRefs must name a Gateway's HTTPS listener" | toYaml | nindent 4 }}
  hostnames: [{{ include "kollect.console.host" . }}]
  rules:
    - backendRefs: [{name: {{ quote $name }}, port: 8082}]
      # The console gives an answer 20 s, and some gateways allow only 15.
      timeouts: {request: 120s}
{{- end }}
{{- end }}
