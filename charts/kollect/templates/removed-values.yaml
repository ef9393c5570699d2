{{- /* Renders nothing. It refuses the Go chart's values that do not exist here, with the remedy. */ -}}
{{- $nothingToTune := "remove it; there are no worker pools, queues or resyncs to tune" -}}
{{- $remedies := dict
  "collect" $nothingToTune
  "controller" $nothingToTune
  "largeCluster.controller" $nothingToTune
  "mode" "remove it; a fleet is one install in each cluster, with its own clusterName"
  "oauth2Proxy" "remove it; the read API checks Kubernetes tokens (featureGates.inventoryHttp.authMode)"
  "pprof" "remove it; there is no profiling port"
  "sinkDefaults" "remove it, and set spec.connectionTest on each sink"
-}}
{{- $errors := list -}}
{{- range $path, $remedy := $remedies -}}
{{- $value := $.Values -}}
{{- range splitList "." $path -}}
{{- $value = index ($value | default dict) . -}}
{{- end -}}
{{- if not (kindIs "invalid" $value) -}}
{{- $errors = append $errors (printf "  %s: %s" $path $remedy) -}}
{{- end -}}
{{- end -}}
{{- if $errors -}}
{{- $reused := "If --reuse-values brought them, save the output of `helm get values --all -o yaml`, remove them there, and upgrade with -f instead." -}}
{{- fail (printf "These values of the Go operator's chart do not exist here:\n%s\n%s" (join "\n" $errors) $reused) -}}
{{- end -}}
