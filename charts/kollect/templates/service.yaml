{{ include "kollect.object" (list . "v1" "Service" "-controller-manager") }}
spec:
  selector: {{- include "kollect.selectorLabels" . | nindent 4 }}
  ports:
    {{- $taken := list 8081 (include "kollect.metricsPort" . | int) }}
    {{- /* Gateways and meshes would otherwise go by the ports' names, and expect plain HTTP. */}}
    {{- $scheme := .Values.featureGates.inventoryHttp.plain | default false | ternary "" ", appProtocol: https" }}
    - {name: health, port: 8081, targetPort: health, protocol: TCP}
    {{- with include "kollect.metricsPort" . }}
    - {name: metrics, port: {{ . }}, targetPort: metrics, protocol: TCP}
    {{- end }}
    {{- if .Values.featureGates.inventoryHttp.enabled }}
    {{- $taken = append $taken (int .Values.featureGates.inventoryHttp.port) }}
    - {name: inventory-http, port: {{ int .Values.featureGates.inventoryHttp.port }}, targetPort: inventory-http, protocol: TCP{{ $scheme }}}
    {{- end }}
    {{- range (.Values.service).extraPorts }}
    {{- if not (has (int .) $taken) }}
    {{- $taken = append $taken (int .) }}
    - {name: http-{{ int . }}, port: {{ int . }}, protocol: TCP{{ $scheme }}}
    {{- end }}
    {{- end }}
