{{- define "headroom.name" -}}
{{ ternary .Release.Name (printf "%s-headroom" .Release.Name) (contains "headroom" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "headroom.selector" -}}
app.kubernetes.io/name: headroom
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "headroom.labels" -}}
{{ include "headroom.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The name and the labels of an object outside any namespace, and of one in the release's. */}}
{{- define "headroom.clusterMetadata" -}}
name: {{ include "headroom.name" . | quote }}
labels: {{- include "headroom.labels" . | nindent 2 }}
{{- end }}

{{- define "headroom.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "headroom.clusterMetadata" . }}
{{- end }}

{{- define "headroom.image" -}}
{{- $repository := required "set image.repository to the name under which your registry has headroom's image" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* The node's folders, as JSON. */}}
{{- define "headroom.paths" -}}
{{- $all := dict "kubelet" "/var/lib/kubelet" "logs" "/var/log/pods" "state" "/var/lib/headroom" }}
{{- $runtimes := dict
  "containerd" (dict "socket" "/run/containerd/containerd.sock" "containerd" "/var/lib/containerd")
  "k3s" (dict "socket" "/run/k3s/containerd/containerd.sock" "containerd" "/var/lib/rancher/k3s/agent/containerd") }}
{{- merge (deepCopy .Values.paths) (get $runtimes .Values.runtime) $all | toJson }}
{{- end }}

{{/* What the agent does, as JSON. Its settings and its rights both follow from this. */}}
{{- define "headroom.duties" -}}
{{- $acts := not .Values.watchOnly }}
{{- if and .Values.watchOnly .Values.cache.enabled }}
{{- fail "an agent that only watches serves no cache; turn off watchOnly or cache.enabled" }}
{{- end }}
{{- dict "acts" $acts "brake" (and $acts .Values.brake) "taint" (and $acts .Values.taint) "cache" .Values.cache.enabled | toJson }}
{{- end }}

{{/* The agent's configuration file. Lists in `config` add to the chart's, and the chart's other settings win. */}}
{{- define "headroom.config" -}}
{{- $paths := include "headroom.paths" . | fromJson }}
{{- $duties := include "headroom.duties" . | fromJson }}
{{- $config := deepCopy .Values.config }}
{{- $node := dict "kind" "kubernetes" "host" (print "unix://" $paths.socket) "root" $paths.kubelet "containerd_root" $paths.containerd }}
{{- $own := dict
  "discover" false
  "source" (prepend ($config.source | default list) $node)
  "brake" (dict "enabled" $duties.brake)
  "http" (dict "metrics_listen" (printf ":%d" (int .Values.metricsPort)))
  "kubernetes" (dict "taint" $duties.taint "job_namespaces" .Values.jobNamespaces) }}
{{- if $duties.cache }}
{{- $mirrors := dig "http" "mirror" list $config }}
{{- range .Values.cache.mirrors }}{{ $mirrors = append $mirrors (dict "registry" .) }}{{ end }}
{{- if $mirrors }}{{ $_ := set $own.http "mirror" $mirrors }}{{ end }}
{{- $_ := set $own "cache" (dict "builds" true) }}
{{- $_ := set $own.kubernetes "listen" (printf ":%d" (int .Values.cache.port)) }}
{{- end }}
{{- mergeOverwrite $config $own | toToml }}
{{- end }}
