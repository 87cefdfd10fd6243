{{- $name := include "headroom.name" . }}
{{- $duties := include "headroom.duties" . | fromJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "headroom.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "headroom.clusterMetadata" . | nindent 2 }}
rules:
  # Whose data is whose, which images are needed, and which pods are jobs.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # The kubelet's address, and the node's taints.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  # The thresholds at which the kubelet evicts pods and collects images.
  - {apiGroups: [""], resources: [nodes/configz], verbs: [get]}
  {{- if .Values.kubeletProxy }}
  - {apiGroups: [""], resources: [nodes/proxy], verbs: [get]}
  {{- end }}
  {{- if $duties.acts }}
  # To say what it pruned, whom it paused and when there is no room.
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
  {{- if $duties.taint }}
  # The policy in taint-policy.yaml narrows this to the agent's own taint on its own node.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
  {{- if $duties.cache }}
  # Which pod asks for the cache, and which repository's job an ARC runner has.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [actions.github.com], resources: [ephemeralrunners], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "headroom.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects: [{kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}]
