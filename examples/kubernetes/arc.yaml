# Values for ARC's chart gha-runner-scale-set: runners with Docker-in-Docker that use their node's cache and mirror.
# Add them to your own values, and leave `containerMode` unset, as that mode's dockerd takes no further arguments.
# docs/pods.md explains the parts. They need Kubernetes 1.29, and headroom's chart with cache.enabled.
template:
  metadata:
    annotations:
      # The runner wants its hook in a file. The volume headroom-pod makes one of this.
      headroom/job-started: headroom hook job-started || true
  spec:
    initContainers:
      - name: headroom
        image: ghcr.io/OWNER/headroom:VERSION # The image of headroom's chart.
        command: [cp, /usr/bin/headroom, /headroom/headroom]
        volumeMounts:
          - {name: headroom, mountPath: /headroom}
      - name: externals
        image: &runner ghcr.io/actions/actions-runner:latest
        command: [cp, -r, /home/runner/externals/., /externals/]
        volumeMounts:
          - {name: externals, mountPath: /externals}
      - name: dind
        image: docker:dind
        restartPolicy: Always
        securityContext: {privileged: true}
        env:
          - &node {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
        args:
          - dockerd
          - --host=unix:///var/run/docker.sock
          - --group=123 # The group docker in the runner's image.
          - --feature=containerd-snapshotter=true # The classic store cannot export a cache.
          - --registry-mirror=http://$(HOST_IP):5961
          - --insecure-registry=$(HOST_IP):5961
        startupProbe:
          exec: {command: [docker, info]}
          periodSeconds: 2
          failureThreshold: 60
        volumeMounts:
          - &work {name: work, mountPath: /home/runner/_work}
          - &socket {name: socket, mountPath: /var/run}
          - {name: externals, mountPath: /home/runner/externals}
    containers:
      - name: runner
        image: *runner
        command: [/home/runner/run.sh]
        env:
          - *node
          - {name: HEADROOM_AGENT, value: "$(HOST_IP):5961"}
          - {name: ACTIONS_RUNNER_HOOK_JOB_STARTED, value: /var/run/secrets/headroom/job-started.sh}
          - {name: DOCKER_HOST, value: "unix:///var/run/docker.sock"}
        resources:
          requests:
            ephemeral-storage: 4Gi # `headroom report` gives your own figure.
        volumeMounts:
          - *work
          - *socket
          - {name: headroom, mountPath: /usr/local/bin/headroom, subPath: headroom, readOnly: true}
          - {name: headroom-pod, mountPath: /var/run/secrets/headroom, readOnly: true}
    volumes:
      - {name: work, emptyDir: {}}
      - {name: socket, emptyDir: {}}
      - {name: externals, emptyDir: {}}
      - {name: headroom, emptyDir: {}}
      - name: headroom-pod
        projected:
          sources:
            - serviceAccountToken: {audience: headroom, path: token}
            - downwardAPI:
                items:
                  - {path: job-started.sh, fieldRef: {fieldPath: "metadata.annotations['headroom/job-started']"}}
