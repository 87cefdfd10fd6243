{{- if (include "headroom.duties" . | fromJson).taint }}
{{- $name := include "headroom.name" . }}
# A role can only allow every change to every node. With that, whoever took over one node could steer any pod to it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "headroom.clusterMetadata" . | nindent 2 }}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"
  validations:
    - expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [object.metadata.name]
      message: a headroom agent may change only its own node
    - expression: >-
        object.spec.?taints.orValue([]).filter(t, t.key != "headroom/no-room" || t.effect != "NoSchedule") ==
        oldObject.spec.?taints.orValue([]).filter(t, t.key != "headroom/no-room" || t.effect != "NoSchedule")
        {{- range list "spec.?unschedulable" "spec.?podCIDRs" "spec.?providerID" "metadata.?labels" "metadata.?annotations" "metadata.?finalizers" "metadata.?ownerReferences" }}
        && object.{{ . }} == oldObject.{{ . }}
        {{- end }}
      message: a headroom agent may change only the taint headroom/no-room
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "headroom.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
