{{- define "headroom.retireMetadata" -}}
{{- $name := include "headroom.name" . }}
{{- $hooks := list "pre-delete" }}
{{- if not (include "headroom.duties" . | fromJson).taint }}
{{- $hooks = append $hooks "pre-rollback" }}
{{- if lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" $name }}{{ $hooks = append $hooks "pre-upgrade" }}{{ end }}
{{- end -}}
name: {{ $name }}-retire
annotations:
  helm.sh/hook: {{ join "," $hooks }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- $agent := include "headroom.name" . }}
{{- $name := print $agent "-retire" }}
{{- $namespace := quote .Release.Namespace }}
# Helm would take the agents' rights away before they have taken off their taints. So this job ends the agents first, and
# then clears the nodes whose agent was down. It and its rights exist only during `helm uninstall`, and during an upgrade
# or a rollback to values without the taint.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "headroom.retireMetadata" . | nindent 2 }}
  namespace: {{ $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "headroom.retireMetadata" . | nindent 2 }}
  namespace: {{ $namespace }}
rules: [{apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ quote $agent }}], verbs: [get, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "headroom.retireMetadata" . | nindent 2 }}
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "headroom.retireMetadata" . | nindent 2 }}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list, get, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "headroom.retireMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $namespace }}}]
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "headroom.retireMetadata" . | nindent 2 }}
  namespace: {{ $namespace }}
spec:
  backoffLimit: 2
  template:
    spec:
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {kubernetes.io/os: linux}
      # With a toleration of every taint, it could be given to a node that is down.
      tolerations:
        {{- range list "headroom/no-room" "node.kubernetes.io/disk-pressure" "node-role.kubernetes.io/control-plane" }}
        - {key: {{ . }}, operator: Exists}
        {{- end }}
        {{- range .Values.tolerations }}{{ if .key }}
        - {{ toJson . }}
        {{- end }}{{ end }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      containers:
        - name: retire
          {{- include "headroom.image" . | nindent 10 }}
          args: [retire, {{ printf "%s/%s" .Release.Namespace $agent | quote }}]
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 65534
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL]}
