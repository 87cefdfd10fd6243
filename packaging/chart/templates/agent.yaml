{{- $paths := include "headroom.paths" . | fromJson }}
{{- $duties := include "headroom.duties" . | fromJson }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "headroom.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "headroom.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "headroom.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "headroom.config" . | sha256sum }}
    spec:
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ append .Values.tolerations (dict "key" "headroom/no-room" "operator" "Exists") | toJson }}
      serviceAccountName: {{ include "headroom.name" . | quote }}
      enableServiceLinks: false
      # To see which processes write, and which files are open.
      hostPID: true
      {{- if $duties.cache }}
      # Job pods and containerd reach the cache at their node's own address.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - name: agent
          {{- include "headroom.image" . | nindent 10 }}
          args: [agent{{ if not $duties.acts }}, --dry-run{{ end }}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
            {{- if $duties.cache }}
            - {name: cache, containerPort: {{ .Values.cache.port }}}
            {{- end }}
          # The agent is healthy once its first scan has ended, which may take half an hour.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The default profile hides the open files of all processes that have another.
            appArmorProfile: {type: Unconfined}
            {{- if not $duties.brake }}
            allowPrivilegeEscalation: false # Kubernetes refuses this beside SYS_ADMIN.
            {{- end }}
            capabilities:
              drop: [ALL]
              add:
                - SYS_PTRACE # To read other processes' open files and counts of writes.
                {{- if $duties.acts }}
                - DAC_OVERRIDE # To measure all users' files, and to share the extents of identical ones.
                {{- else }}
                - DAC_READ_SEARCH # To measure all users' files.
                {{- end }}
                {{- if $duties.brake }}
                - SYS_ADMIN # To join the node's cgroup namespace, without which cgroup v2 lets it pause nothing.
                - SYS_NICE # The brake's thread must not wait for a processor.
                {{- end }}
          # The node's folders keep their paths, as containerd and the kubelet name files by them. The node's unmounts
          # must reach this pod, or it would keep the volumes of ended pods busy.
          volumeMounts:
            - {name: config, mountPath: /etc/headroom, readOnly: true}
            - {name: run, mountPath: /run/headroom}
            - {name: state, mountPath: /var/lib/headroom}
            - {name: socket, mountPath: {{ dir $paths.socket | quote }}, mountPropagation: HostToContainer, readOnly: true}
            - {name: logs, mountPath: {{ quote $paths.logs }}, mountPropagation: HostToContainer, readOnly: true}
            # Either may be a disk of its own, which then needs ballast.
            {{- range list "containerd" "kubelet" }}
            - {name: {{ . }}, mountPath: {{ get $paths . | quote }}, mountPropagation: HostToContainer, readOnly: {{ not $duties.acts }}}
            {{- end }}
            {{- if $duties.brake }}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "headroom.name" . | quote }}}}
        # In memory, so that the agent can start on a full disk.
        - {name: run, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - {name: state, hostPath: {path: {{ quote $paths.state }}, type: DirectoryOrCreate}}
        # The socket's folder, as containerd makes a new socket at each start.
        - {name: socket, hostPath: {path: {{ dir $paths.socket | quote }}, type: Directory}}
        {{- range list "logs" "containerd" "kubelet" }}
        - {name: {{ . }}, hostPath: {path: {{ get $paths . | quote }}, type: Directory}}
        {{- end }}
        {{- if $duties.brake }}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        {{- end }}
