apiVersion: v1
kind: ConfigMap
metadata: {{- include "headroom.metadata" . | nindent 2 }}
data:
  config.toml: | {{- include "headroom.config" . | nindent 4 }}
