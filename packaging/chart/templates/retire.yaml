{{- define "headroom.retireMetadata" -}}
name: {{ include "headroom.name" . }}-retire
annotations:
  helm.sh/hook: {{ ternary "pre-delete" "pre-upgrade" (include "headroom.duties" . | fromJson).taint }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- $agent := include "headroom.name" . }}
{{- $tainted := and .Release.IsUpgrade (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" $agent) }}
{{- if or (include "headroom.duties" . | fromJson).taint $tainted }}
{{- $name := print $agent "-retire" }}
{{- $namespace := quote .Release.Namespace }}
# Helm would take the agents' rights away before they have taken off their taints. So this job ends the agents first, and
# then clears the nodes whose agent was down. It and its rights exist only during `helm uninstall`, and during an upgrade
# that turns the taint off.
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
      {{- include "headroom.placement" . | nindent 6 }}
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
{{- end }}
