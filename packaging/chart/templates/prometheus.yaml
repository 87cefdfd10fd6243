{{- if .Values.prometheus.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "headroom.metadata" . | nindent 2 }}
    {{- with .Values.prometheus.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "headroom.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.prometheus.interval }}
      # The rules and the dashboard know the job as headroom. A node keeps its series when its agent's pod is replaced.
      relabelings:
        - {targetLabel: job, replacement: headroom}
        - {targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        - {action: labeldrop, regex: pod}
{{- end }}
{{- if .Values.prometheus.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "headroom.metadata" . | nindent 2 }}
    {{- with .Values.prometheus.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/alerts.yml" | replace "systemctl status headroom" (printf "kubectl get pods --namespace %s --output wide" .Release.Namespace) | nindent 2 }}
{{- end }}
