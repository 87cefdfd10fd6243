# docs/kubernetes.md explains these values, and each right that they grant.

image:
  repository: "" # A released chart names the release's image here.
  tag: "" # By default the chart's version.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Whose folders the nodes have: containerd (as with kubeadm, EKS, GKE and AKS) or k3s.
runtime: containerd
# Any of these replaces the runtime's own.
paths:
  socket: ""
  containerd: ""
  kubelet: ""
  logs: ""
  state: ""

# Measure and report, and change nothing: no prune, ballast, brake, taint or event.
watchOnly: false

# Pause a job's pod that is about to fill the disk, while room is made.
brake: true

# Keep new pods off a node that has no room for its usual job.
taint: true

# Only pods in namespaces that match one of these patterns count as CI jobs.
jobNamespaces: ["*"]

# Before Kubernetes 1.33, the kubelet tells its thresholds only to those who may also run commands in every pod.
# Without this right, the agent assumes the default thresholds there.
kubeletProxy: false

# Serve job pods a build cache and mirrors, on this port of their node.
cache:
  enabled: false
  port: 5961
  mirrors: [docker.io]

# Any other settings of docs/configuration.md, such as {min_age: 30m, watermarks: {low: 20%, high: 30%}}.
config: {}
# Further variables of the agent, such as HTTPS_PROXY, as a container's `env` has them.
env: []

metricsPort: 9959
# Objects for the Prometheus Operator, and the labels by which your Prometheus selects them.
prometheus:
  podMonitor: false
  rules: false
  interval: 30s
  labels: {}

# There is no limit: an agent that is throttled or killed cannot brake.
resources:
  requests: {cpu: 50m, memory: 128Mi}
# The kubelet evicts a pod of any other class when the disk is short, which is when the agent is needed.
priorityClassName: system-node-critical
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# The agent always tolerates its own taint.
tolerations:
  - operator: Exists
